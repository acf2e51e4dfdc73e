package zktest

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"time"

	"github.com/docent-go/docent/internal/testserver"
)

// Env names the environment variable that chooses the server: "real", or
// "embedded", which is the default.
const Env = "DOCENT_TEST_SERVER"

type kind string

const (
	kindEmbedded kind = "embedded"
	kindInMemory kind = "in-memory"
	kindReal     kind = "real"
	kindExternal kind = "external"
)

func kindFromEnv() (kind, error) {
	switch k := kind(strings.ToLower(strings.TrimSpace(os.Getenv(Env)))); k {
	case "", kindEmbedded:
		return kindEmbedded, nil
	case kindReal:
		return kindReal, nil
	default:
		return "", fmt.Errorf("%s is %q; it must be %q or %q", Env, os.Getenv(Env), kindReal, kindEmbedded)
	}
}

// An Option changes which server is started, or how.
type Option func(*config)

type config struct {
	kind    kind
	servers string
	real    testserver.EnsembleConfig
	custom  bool // so a real server cannot be shared
	err     error
}

func newConfig(opts []Option) (config, error) {
	var c config
	for _, opt := range opts {
		opt(&c)
	}
	if c.err == nil && c.kind == "" {
		c.kind, c.err = kindFromEnv()
	}
	if c.kind == kindExternal && c.custom {
		c.err = errors.Join(c.err, errors.New("external servers take no settings"))
	}
	return c, c.err
}

func (c *config) require(k kind) {
	if c.kind != "" && c.kind != k {
		c.err = fmt.Errorf("the options ask for both the %s and the %s server", c.kind, k)
	}
	c.kind = k
}

// Real requires real ZooKeeper. A test is skipped unless DOCENT_TEST_SERVER=real.
func Real() Option { return func(c *config) { c.require(kindReal) } }

// Embedded requires the embedded server, whatever the environment says.
func Embedded() Option { return func(c *config) { c.require(kindEmbedded) } }

// InMemory requires the embedded server and opens no socket, so that it runs in
// a testing/synctest bubble. Only a Link can reach it.
func InMemory() Option { return func(c *config) { c.require(kindInMemory) } }

// External starts no server. It puts links in front of those given, in the form
// that framework.Connect takes. Faults touch only the kit's own clients, and
// Stop, Start and WatchCount fail.
func External(servers string) Option {
	return func(c *config) { c.require(kindExternal); c.servers = servers }
}

// WithSweepInterval sets how often empty containers and old TTL nodes are
// removed. The default is 100 ms; ZooKeeper's own is a minute.
func WithSweepInterval(d time.Duration) Option {
	return func(c *config) {
		if d < time.Millisecond {
			c.err = fmt.Errorf("the sweep interval is %v; it must be at least 1ms", d)
		}
		c.real.SweepInterval, c.custom = d, true
	}
}

func onReal(change func(*testserver.EnsembleConfig)) Option {
	return func(c *config) {
		c.require(kindReal)
		c.custom = true
		change(&c.real)
	}
}

// WithSettings adds lines to zoo.cfg. It implies Real.
func WithSettings(lines ...string) Option {
	return onReal(func(c *testserver.EnsembleConfig) { c.Settings = append(c.Settings, lines...) })
}

// WithJVMFlags adds arguments to java. It implies Real.
func WithJVMFlags(flags ...string) Option {
	return onReal(func(c *testserver.EnsembleConfig) { c.JVMFlags = append(c.JVMFlags, flags...) })
}

// WithClassPath adds jars to the server's class path. It implies Real.
func WithClassPath(jars ...string) Option {
	return onReal(func(c *testserver.EnsembleConfig) { c.ClassPath = append(c.ClassPath, jars...) })
}

// WithFile puts a file in the server's working directory, where settings and
// flags can name it by a relative path. It implies Real.
func WithFile(name string, data []byte) Option {
	return onReal(func(c *testserver.EnsembleConfig) {
		files := map[string][]byte{}
		maps.Copy(files, c.Files)
		files[name] = data
		c.Files = files
	})
}

// WithTLS opens a second port, at SecureAddr, where clients need a certificate.
// keyAndCert is the server's unencrypted PKCS#8 key followed by its certificate,
// and ca is the certificate that signs clients', all in PEM. It implies Real.
func WithTLS(keyAndCert, ca []byte) Option {
	return func(c *config) {
		WithFile("server.pem", keyAndCert)(c)
		WithFile("ca.pem", ca)(c)
		WithSettings("ssl.keyStore.location=server.pem", "ssl.trustStore.location=ca.pem")(c)
		c.real.TLS = true
	}
}

// FullSpeed runs the JVM with its optimising compiler, for benchmarks. It implies Real.
func FullSpeed() Option {
	return onReal(func(c *testserver.EnsembleConfig) { c.FullSpeed = true })
}

// WithReadOnlyMode lets a member of an ensemble serve reads when it has no quorum.
func WithReadOnlyMode() Option {
	return onReal(func(c *testserver.EnsembleConfig) { c.ReadOnly = true })
}
