package kerberos

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/docent-go/docent/framework"
)

// A ticket comes with its session key.
type ticket struct {
	messages.Ticket
	key     types.EncryptionKey
	expires time.Time
}

// An identity can get one service ticket. It does not use gokrb5's own login,
// which would leave a goroutine to renew it and hide when tickets expire.
type identity struct {
	client   *client.Client
	granting *ticket // the ticket-granting ticket, if a credential cache had one
}

func cachedIdentity(cache *credentials.CCache, cfg *config.Config) (*identity, error) {
	entry, ok := cache.GetEntry(types.NewPrincipalName(nametype.KRB_NT_SRV_INST, "krbtgt/"+cache.GetClientRealm()))
	granting := new(ticket)
	if !ok || granting.Unmarshal(entry.Ticket) != nil {
		return nil, errors.New("the credential cache has no ticket-granting ticket; run kinit")
	}
	granting.key, granting.expires = entry.Key, entry.EndTime
	user := cache.GetClientPrincipalName().PrincipalNameString()
	return &identity{client: client.NewWithPassword(user, cache.GetClientRealm(), "", cfg), granting: granting}, nil
}

func (id *identity) grantingTicket() (*ticket, error) {
	if id.granting != nil {
		if time.Now().After(id.granting.expires) {
			return nil, errors.New("the credential cache has expired; run kinit")
		}
		return id.granting, nil
	}
	user := id.client.Credentials
	request, err := messages.NewASReqForTGT(user.Realm(), id.client.Config, user.CName())
	if err != nil {
		return nil, err
	}
	reply, err := id.client.ASExchange(user.Realm(), request, 0)
	switch {
	case err == nil:
		return &ticket{reply.Ticket, reply.DecryptedEncPart.Key, reply.DecryptedEncPart.EndTime}, nil
	case refused(err):
		return nil, fmt.Errorf("%w: %w", framework.ErrAuthFailed, err)
	default:
		return nil, err
	}
}

// refused reports whether asking again could only lock the account. gokrb5
// keeps nothing of the KDC's error but its text.
func refused(err error) bool {
	return slices.ContainsFunc([]string{
		"KDC_ERR_PREAUTH_FAILED", "KDC_ERR_C_PRINCIPAL_UNKNOWN", "KDC_ERR_CLIENT_REVOKED", "KDC_ERR_KEY_EXPIRED",
		"error decrypting EncPart of AS_REP",
	}, func(sign string) bool { return strings.Contains(err.Error(), sign) })
}

func (id *identity) serviceTicket(service string) (*ticket, error) {
	granting, err := id.grantingTicket()
	if err != nil {
		return nil, err
	}
	name := types.NewPrincipalName(nametype.KRB_NT_PRINCIPAL, service)
	_, reply, err := id.client.TGSREQGenerateAndExchange(name, id.client.Credentials.Realm(), granting.Ticket, granting.key, false)
	if err != nil {
		return nil, err
	}
	return &ticket{reply.Ticket, reply.DecryptedEncPart.Key, reply.DecryptedEncPart.EndTime}, nil
}
