package kerberos

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/keytab"

	"github.com/docent-go/docent/framework"
)

// An Option changes where a mechanism looks for things.
type Option func(*settings)

type settings struct{ configPath, service string }

// WithConfig names the krb5.conf. The default is $KRB5_CONFIG, or else /etc/krb5.conf.
func WithConfig(path string) Option { return func(s *settings) { s.configPath = path } }

// WithService replaces "zookeeper" in the servers' principals. A name with a
// host, such as "zookeeper/cluster", is used for every server as it stands.
func WithService(name string) Option { return func(s *settings) { s.service = name } }

// Keytab logs in as principal with a key from the file at path. A principal
// without "@REALM" is in the default realm.
func Keytab(principal, path string, opts ...Option) (framework.Mechanism, error) {
	return newMechanism(opts, func(cfg *config.Config) (*identity, error) {
		user, realm, err := splitPrincipal(principal, cfg)
		if err != nil {
			return nil, err
		}
		keys, err := load("keytab", path, keytab.Load)
		if err != nil {
			return nil, err
		}
		for _, entry := range keys.Entries {
			if entry.Principal.Realm == realm && strings.Join(entry.Principal.Components, "/") == user {
				return &identity{client: client.NewWithKeytab(user, realm, keys, cfg, withoutFAST)}, nil
			}
		}
		return nil, fmt.Errorf("keytab %s has no key for %s@%s", path, user, realm)
	})
}

// Password logs in as principal with a password; see [Keytab].
func Password(principal, password string, opts ...Option) (framework.Mechanism, error) {
	return newMechanism(opts, func(cfg *config.Config) (*identity, error) {
		user, realm, err := splitPrincipal(principal, cfg)
		if err != nil {
			return nil, err
		}
		if password == "" {
			return nil, errors.New("the password is empty")
		}
		return &identity{client: client.NewWithPassword(user, realm, password, cfg, withoutFAST)}, nil
	})
}

// CredentialCache logs in with the ticket that kinit left in the file at path,
// which may start with "FILE:" as in $KRB5CCNAME. Keeping it fresh is up to you.
func CredentialCache(path string, opts ...Option) (framework.Mechanism, error) {
	return newMechanism(opts, func(cfg *config.Config) (*identity, error) {
		cache, err := load("credential cache", path, credentials.LoadCCache)
		if err != nil {
			return nil, err
		}
		return cachedIdentity(cache, cfg)
	})
}

// gokrb5's negotiation of FAST fails against Active Directory, and it never uses FAST.
var withoutFAST = client.DisablePAFXFAST(true)

// newMechanism calls open once, so that bad input fails at once and without a KDC.
func newMechanism(opts []Option, open func(*config.Config) (*identity, error)) (framework.Mechanism, error) {
	s := settings{configPath: cmp.Or(os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf"), service: "zookeeper"}
	for _, opt := range opts {
		opt(&s)
	}
	if s.service == "" || strings.Contains(s.service, "@") {
		return nil, fmt.Errorf("kerberos: the service must be a name or name/host, not %q", s.service)
	}
	cfg, err := loadConfig(s.configPath)
	if err == nil {
		_, err = open(cfg)
	}
	if err != nil {
		return nil, fmt.Errorf("kerberos: %w", err)
	}
	return &mechanism{service: s.service, open: func() (*identity, error) { return open(cfg) }, fetches: map[string]*fetch{}}, nil
}

func loadConfig(path string) (*config.Config, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	cfg, err := config.NewFromString(strings.TrimPrefix(string(text), "\uFEFF"))
	// Stock files have Kerberos 4 settings, which do not matter.
	if _, harmless := errors.AsType[config.UnsupportedDirective](err); err != nil && !harmless {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return cfg, nil
}

// load reads a file of secrets. On a damaged one gokrb5 may panic, or quote
// the contents in its error, so only a failure to open the file is passed on.
func load[T any](kind, path string, read func(string) (*T, error)) (loaded *T, err error) {
	path = strings.TrimPrefix(path, "FILE:")
	damaged := fmt.Errorf("%s is not a valid %s", path, kind)
	defer func() {
		if recover() != nil {
			loaded, err = nil, damaged
		}
	}()
	loaded, err = read(path)
	if _, unreadable := errors.AsType[*os.PathError](err); unreadable {
		return nil, fmt.Errorf("read the %s: %w", kind, err)
	}
	if err != nil {
		return nil, damaged
	}
	return loaded, nil
}

func splitPrincipal(principal string, cfg *config.Config) (user, realm string, err error) {
	user, realm, _ = strings.Cut(strings.TrimSpace(principal), "@")
	if realm = cmp.Or(realm, cfg.LibDefaults.DefaultRealm); user == "" || realm == "" {
		return "", "", fmt.Errorf("the principal must be user@REALM, not %q", principal)
	}
	return user, realm, nil
}
