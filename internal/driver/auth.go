package driver

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/docent-go/docent/internal/wire"
)

// A Credential is what an auth request carries.
type Credential struct {
	Scheme string
	Secret []byte
}

// SASL logs in to host, passing each of its tokens to exchange for the server's answer.
type SASL func(ctx context.Context, host string, exchange func(token []byte) ([]byte, error)) error

// Auth is what a client proves on every connection, before any other request.
type Auth struct {
	SASL SASL // may be nil

	mu          sync.Mutex
	credentials []Credential
}

// Add keeps cred for the connections to come.
func (a *Auth) Add(cred Credential) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !slices.ContainsFunc(a.credentials, func(c Credential) bool {
		return c.Scheme == cred.Scheme && slices.Equal(c.Secret, cred.Secret)
	}) {
		a.credentials = append(a.credentials, cred)
	}
}

// Credentials returns what has been added.
func (a *Auth) Credentials() []Credential {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clip(a.credentials)
}

// Request presents the credential.
func (c Credential) Request() *wire.Request {
	return &wire.Request{Op: wire.OpAuth, Scheme: c.Scheme, Data: c.Secret}
}

func (a *Auth) present(l *Link, patience time.Duration) error {
	ctx, cancel := context.WithTimeout(l.session.ctx, patience)
	defer cancel()
	if a.SASL != nil {
		host, _, _ := net.SplitHostPort(l.Server())
		err := a.SASL(ctx, host, func(token []byte) ([]byte, error) {
			// A server reads a null token as a broken frame.
			return l.prove(ctx, &wire.Request{Op: wire.OpSASL, Data: append([]byte{}, token...)})
		})
		if err != nil {
			return fmt.Errorf("SASL: %w", err)
		}
	}
	for _, cred := range a.Credentials() {
		if _, err := l.prove(ctx, cred.Request()); err != nil {
			return fmt.Errorf("scheme %q: %w", cred.Scheme, err)
		}
	}
	return nil
}

func (l *Link) prove(ctx context.Context, req *wire.Request) ([]byte, error) {
	call := NewCall(req)
	l.Send(call)
	select {
	case <-call.Done():
	case <-l.ctx.Done():
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	// A refusal comes just before the server hangs up, so look for it first.
	select {
	case <-call.Done():
	default:
		return nil, context.Cause(l.ctx)
	}
	switch {
	case call.Err != nil:
		return nil, call.Err
	case call.Response.Err != wire.OK:
		return nil, ErrAuthFailed
	}
	return call.Response.Data, nil
}
