package framework

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/docent-go/docent/internal/driver"
	"github.com/docent-go/docent/internal/wire"
)

const digestScheme = "digest"

// WithDigestAuth presents a user and password on every connection, before any
// other request. Give it more than once for several identities. The password
// travels as plain text unless [WithTLS] is used.
//
// A server accepts any digest credentials: wrong ones show as [ErrNoAuth].
func WithDigestAuth(user, password string) Option {
	return func(cfg *config) error {
		cred, err := digestCredential(user, password)
		if err == nil {
			cfg.auth.Add(cred)
		}
		return err
	}
}

func digestCredential(user, password string) (driver.Credential, error) {
	if user == "" || strings.Contains(user, ":") {
		return driver.Credential{}, invalid(`a digest user must not be empty or contain ":"`)
	}
	return driver.Credential{Scheme: digestScheme, Secret: []byte(user + ":" + password)}, nil
}

// WithAuth presents credentials of any scheme that the servers know.
func WithAuth(scheme string, secret []byte) Option {
	cred := driver.Credential{Scheme: scheme, Secret: slices.Clone(secret)}
	return option(scheme != "", "the auth scheme is empty", func(cfg *config) { cfg.auth.Add(cred) })
}

// A Mechanism is one way to log in through SASL.
type Mechanism interface {
	// Login runs on each connection, to the host named in the server list. It
	// passes each of its tokens to exchange, which returns the server's answer.
	// If it fails by itself, the client tries the next server, unless the error
	// is [ErrAuthFailed]: that says the credentials are wrong, and closes the client.
	Login(ctx context.Context, host string, exchange func(token []byte) ([]byte, error)) error
}

// WithSASL logs in on every connection, before any other request. If a server
// refuses the login, the client closes with [ErrAuthFailed].
func WithSASL(m Mechanism) Option {
	return option(m != nil, "the SASL mechanism is nil", func(cfg *config) {
		cfg.auth.SASL = func(ctx context.Context, host string, exchange func([]byte) ([]byte, error)) error {
			err := m.Login(ctx, host, exchange)
			if errors.Is(err, ErrAuthFailed) {
				return fmt.Errorf("%w: %w", driver.ErrAuthFailed, err)
			}
			return err
		}
	})
}

// AddDigestAuth is [WithDigestAuth] for a running client. Caches load again,
// since more may be readable.
func (c *Client) AddDigestAuth(ctx context.Context, user, password string) error {
	cred, err := digestCredential(user, password)
	if err != nil {
		return &Error{Op: "addAuth", Err: err}
	}
	return c.AddAuth(ctx, cred.Scheme, cred.Secret)
}

// AddAuth is [WithAuth] for a running client. Credentials that the server
// refuses give [ErrAuthFailed], cost one reconnection, and are not kept.
func (c *Client) AddAuth(ctx context.Context, scheme string, secret []byte) error {
	cred := driver.Credential{Scheme: scheme, Secret: slices.Clone(secret)}
	return c.traced(ctx, "addAuth", "", 1, func(ctx context.Context) error {
		calls, err := c.insist(ctx, func(link *driver.Link) ([]*driver.Call, bool) {
			call := driver.NewCall(cred.Request())
			call.Then = func(call *driver.Call) {
				if call.Err == nil && call.Response.Err == wire.OK {
					c.core.auth.Add(cred)
					c.core.session().watches.announce(AccessChanged)
				}
			}
			return sendAll(link, call)
		})
		if err != nil {
			return err
		}
		return codeError(calls[0].Response.Err)
	})
}

// hasIdentity reports whether the client has proved who it is, so that the
// server will take an [AuthACL] from it.
func (c *core) hasIdentity() bool {
	return c.auth.SASL != nil || slices.ContainsFunc(c.auth.Credentials(), func(cred driver.Credential) bool {
		return cred.Scheme == digestScheme
	})
}
