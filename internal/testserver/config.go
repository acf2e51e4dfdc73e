// Package testserver runs real ZooKeeper servers for tests: one alone, or an
// ensemble whose members can be cut off from each other.
//
// It needs java (in JAVA_HOME or on the PATH) and ZooKeeper's jars: those in
// ZOOKEEPER_HOME and its lib folder, or else Debian's. Servers listen on
// loopback only. On Unix a server and its files go when the process that
// started it ends, however it ends.
package testserver

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// The settings of a server with a zero Config.
const (
	DefaultTick              = 100 * time.Millisecond
	DefaultMaxSessionTimeout = time.Minute
	DefaultSweepInterval     = 100 * time.Millisecond
)

// ServerSweepInterval is ZooKeeper's own default for Config.SweepInterval.
const ServerSweepInterval = time.Minute

// Config describes a server. The zero value starts fast and cheaply, does not
// sync to disk, takes any number of clients, and allows TTL nodes and all the
// four-letter words.
type Config struct {
	// Tick is the server's unit of time. The shortest session timeout is two.
	Tick time.Duration
	// MaxSessionTimeout is the longest session timeout.
	MaxSessionTimeout time.Duration
	// SweepInterval is how often empty containers and old TTL nodes are removed.
	SweepInterval time.Duration
	// FullSpeed gives the JVM its optimising compiler and usual collector, for benchmarks.
	FullSpeed bool
	// TLS opens a second port, at SecureAddr. Settings must name the ssl.* stores.
	TLS bool
	// Settings are further lines of zoo.cfg. They override ours.
	Settings []string
	// JVMFlags are further arguments to java. They override ours.
	JVMFlags []string
	// ClassPath goes before ZooKeeper's jars.
	ClassPath []string
	// Files are written to the server's working directory, so that Settings and
	// JVMFlags can name them by relative paths.
	Files map[string][]byte
}

func (c Config) settings() []string {
	return []string{
		fmt.Sprint("tickTime=", cmp.Or(c.Tick, DefaultTick).Milliseconds()),
		fmt.Sprint("maxSessionTimeout=", cmp.Or(c.MaxSessionTimeout, DefaultMaxSessionTimeout).Milliseconds()),
		"maxClientCnxns=0",
		"clientPortListenBacklog=1024",
		"forceSync=no",
		"preAllocSize=1024",
		"admin.enableServer=false",
		"4lw.commands.whitelist=*",
	}
}

func (c Config) jvmFlags() []string {
	flags := []string{
		"-XX:-UsePerfData", // A killed JVM would leave the file behind.
		"-Djava.net.preferIPv4Stack=true",
		"-Dzookeeper.jmx.log4j.disable=true",
		"-Dzookeeper.extendedTypesEnabled=true",
		"-Dzookeeper.fips-mode=false", // It rules out DIGEST-MD5.
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		fmt.Sprint("-Dznode.container.checkIntervalMs=", cmp.Or(c.SweepInterval, DefaultSweepInterval).Milliseconds()),
	}
	if !c.FullSpeed {
		flags = append(flags, "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xms32m")
	}
	return flags
}

const debianJars = "/usr/share/java"

// Available says why no real server can be started, or returns nil.
func Available() error {
	_, _, err := installation()
	return err
}

func installation() (java string, classPath []string, err error) {
	java = "java"
	if home := os.Getenv("JAVA_HOME"); home != "" {
		java = filepath.Join(home, "bin", "java")
	}
	if java, err = exec.LookPath(java); err != nil {
		return "", nil, fmt.Errorf("a real ZooKeeper needs Java: %w", err)
	}
	if home := os.Getenv("ZOOKEEPER_HOME"); home != "" {
		classPath, err = jarsIn(home)
		return java, classPath, err
	}
	// The manifest of zookeeper.jar names all else that it needs, but for TLS and logging.
	for _, name := range []string{"zookeeper.jar", "netty-codec.jar", "slf4j-simple.jar"} {
		classPath = append(classPath, filepath.Join(debianJars, name))
	}
	if _, err := os.Stat(classPath[0]); err != nil {
		return "", nil, fmt.Errorf("no ZooKeeper found: set ZOOKEEPER_HOME or install Debian's zookeeper package: %w", err)
	}
	return java, classPath, nil
}

func jarsIn(home string) ([]string, error) {
	home, err := filepath.Abs(home) // The server runs in another directory.
	if err != nil {
		return nil, err
	}
	var jute, server, others []string
	for _, dir := range []string{home, filepath.Join(home, "lib")} {
		entries, _ := os.ReadDir(dir) // Either may be missing.
		for _, entry := range entries {
			switch name := entry.Name(); {
			case !strings.HasSuffix(name, ".jar"):
			case strings.HasPrefix(name, "zookeeper-jute"):
				jute = append(jute, filepath.Join(dir, name))
			case strings.HasPrefix(name, "zookeeper"):
				server = append(server, filepath.Join(dir, name))
			default:
				others = append(others, filepath.Join(dir, name))
			}
		}
	}
	if len(server) == 0 {
		return nil, fmt.Errorf("ZOOKEEPER_HOME is %s, but there is no zookeeper*.jar in it or in its lib folder", home)
	}
	// The server's manifest may name another version's jars, so it goes last.
	return slices.Concat(jute, others, server), nil
}
