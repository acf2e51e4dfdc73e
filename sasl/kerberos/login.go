package kerberos

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/spnego"
)

// expiryMargin is Kerberos's usual allowance for clocks that differ.
const expiryMargin = 5 * time.Minute

// noSecurityLayer is the bit, in RFC 4752's last exchange, for a login alone.
const noSecurityLayer = 1

type mechanism struct {
	service string
	open    func() (*identity, error)

	mu      sync.Mutex
	fetches map[string]*fetch // by the server's principal
}

// A fetch is one visit to the KDC. Its other fields may be read once done is closed.
type fetch struct {
	done   chan struct{}
	user   *credentials.Credentials // a name, with no secret
	ticket *ticket
	err    error
}

func (m *mechanism) Login(ctx context.Context, host string, exchange func([]byte) ([]byte, error)) error {
	service := m.service
	if !strings.Contains(service, "/") {
		service += "/" + strings.ToLower(strings.TrimSuffix(host, "."))
	}
	f := m.fetchFor(service)
	select {
	case <-f.done:
	case <-ctx.Done():
		return fmt.Errorf("kerberos: wait for a ticket for %s: %w", service, ctx.Err())
	}
	if f.err != nil {
		m.forget(service, f)
		return fmt.Errorf("kerberos: get a ticket for %s: %w", service, f.err)
	}
	if err := f.present(exchange); err != nil {
		return fmt.Errorf("kerberos: log in to %s: %w", service, err)
	}
	return nil
}

// fetchFor returns the last fetch, unless its ticket is about to expire. A
// failed one stays until a login has seen it, however long it took.
func (m *mechanism) fetchFor(service string) *fetch {
	m.mu.Lock()
	defer m.mu.Unlock()
	if f := m.fetches[service]; f != nil && !f.stale() {
		return f
	}
	f := &fetch{done: make(chan struct{})}
	m.fetches[service] = f
	// gokrb5 takes no context.
	go func() {
		defer close(f.done)
		f.err = f.run(m.open, service)
	}()
	return f
}

func (m *mechanism) forget(service string, f *fetch) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.fetches[service] == f {
		delete(m.fetches, service)
	}
}

func (f *fetch) run(open func() (*identity, error), service string) error {
	id, err := open()
	if err != nil {
		return err
	}
	defer id.client.Destroy() // A referral to another realm starts a goroutine.
	f.user = credentials.NewFromPrincipalName(id.client.Credentials.CName(), id.client.Credentials.Realm())
	f.ticket, err = id.serviceTicket(service)
	return err
}

func (f *fetch) stale() bool {
	select {
	case <-f.done:
		return f.err == nil && time.Until(f.ticket.expires) < expiryMargin
	default:
		return false
	}
}

// present shows the ticket. The server answers with an offer that is signed
// with the session key, which proves that it could open the ticket.
func (f *fetch) present(exchange func([]byte) ([]byte, error)) error {
	key := f.ticket.key
	request, err := spnego.NewKRB5TokenAPREQ(&client.Client{Credentials: f.user}, f.ticket.Ticket, key, []int{gssapi.ContextFlagInteg}, nil)
	if err != nil {
		return err
	}
	token, err := request.Marshal()
	if err != nil {
		return err
	}
	if token, err = exchange(token); err != nil {
		return err
	}
	var offer gssapi.WrapToken
	if offer.Unmarshal(token, true) != nil {
		return errors.New("the server's answer is not a Kerberos token; it may have no SASL configuration")
	}
	if genuine, _ := offer.Verify(key, keyusage.GSSAPI_ACCEPTOR_SEAL); !genuine {
		return errors.New("the server did not prove who it is")
	}
	if len(offer.Payload) != 4 || offer.Payload[0]&noSecurityLayer == 0 {
		return errors.New("the server demands a security layer, which ZooKeeper's protocol lacks")
	}
	choice, err := gssapi.NewInitiatorWrapToken([]byte{noSecurityLayer, 0, 0, 0}, key)
	if err != nil {
		return err
	}
	if token, err = choice.Marshal(); err == nil {
		_, err = exchange(token)
	}
	return err
}
