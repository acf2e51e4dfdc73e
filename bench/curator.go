package main

import (
	"context"
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/docent-go/docent/bench/internal/child"
)

//go:embed curator/*.java
var javaSources embed.FS

// debianJars name whatever else they need in their manifests.
var debianJars = []string{"curator-recipes", "curator-x-discovery", "zookeeper", "slf4j-nop"}

// jvmFlags, for the servers and for Curator, give a heap that need not grow
// during a trial, and the collector that a JVM would choose on a larger machine.
var jvmFlags = []string{"-Xms1g", "-XX:+AlwaysPreTouch", "-XX:+UseG1GC"}

type (
	jvmRequest struct {
		Verb string
		Spec spec
		Time time.Duration
	}
	jvmReply struct {
		Sample  sample
		Heap    int64
		Version string
	}
)

// A jvm is the one process that runs Curator, for all rows.
type jvm struct {
	*child.Process[jvmRequest, jvmReply]
}

// startJVM compiles the Java side into dir, and starts it.
func startJVM(ctx context.Context, dir string) (*jvm, error) {
	classPath := []string{dir}
	for _, name := range debianJars {
		jar := filepath.Join("/usr/share/java", name+".jar")
		if _, err := os.Stat(jar); err != nil {
			return nil, fmt.Errorf("install Debian's libcurator-recipes-java and libcurator-discovery-java: %w", err)
		}
		classPath = append(classPath, jar)
	}
	jars := strings.Join(classPath, string(os.PathListSeparator))
	if err := os.CopyFS(dir, javaSources); err != nil {
		return nil, err
	}
	javac := exec.CommandContext(ctx, "javac", "-cp", jars, "-d", dir, "-encoding", "UTF-8",
		"-sourcepath", filepath.Join(dir, "curator"), filepath.Join(dir, "curator", "Peer.java"))
	if out, err := javac.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("compile Curator's side: %w\n%s", err, out)
	}
	args := slices.Concat(jvmFlags, []string{"-cp", jars, "-XX:-UsePerfData", "-Dzookeeper.sasl.client=false", "Peer"})
	process, err := child.Start[jvmRequest, jvmReply](exec.CommandContext(ctx, "java", args...))
	return &jvm{process}, err
}

func (j *jvm) open(_ context.Context, s spec) (trial, error) {
	_, err := j.Call(jvmRequest{Verb: "open", Spec: s})
	return j, err
}

func (j *jvm) run(d time.Duration) (sample, error) {
	reply, err := j.Call(jvmRequest{Verb: "run", Time: d})
	return reply.Sample, err
}

func (j *jvm) heap() (int64, error) {
	reply, err := j.Call(jvmRequest{Verb: "heap"})
	return reply.Heap, err
}

func (j *jvm) close() error {
	_, err := j.Call(jvmRequest{Verb: "close"})
	return err
}

func (j *jvm) version() (string, error) {
	reply, err := j.Call(jvmRequest{Verb: "version"})
	return reply.Version, err
}
