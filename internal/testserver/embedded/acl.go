package embedded

import (
	"crypto/sha1" //nolint:gosec // The digest scheme is defined on SHA-1.
	"encoding/base64"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/docent-go/docent/internal/wire"
)

const (
	permRead int32 = 1 << iota
	permWrite
	permCreate
	permDelete
	permAdmin
	permAll = 1<<iota - 1
)

// openACL is shared by all open nodes, which are most of a large tree.
var openACL = []wire.ACL{anyone(permAll)}

func anyone(perms int32) wire.ACL {
	return wire.ACL{Perms: perms, Scheme: "world", ID: "anyone"}
}

// An identity is what one connection has proved about itself.
type identity struct {
	addr    netip.Addr
	digests []string // as user:hash
}

// identityOf counts a connection without an address, such as a pipe, as loopback.
func identityOf(remote net.Addr) identity {
	if tcp, ok := remote.(*net.TCPAddr); ok {
		return identity{addr: tcp.AddrPort().Addr().Unmap()}
	}
	return identity{addr: netip.AddrFrom4([4]byte{127, 0, 0, 1})}
}

// authenticate accepts any digest: a wrong password is just another identity.
func (id *identity) authenticate(scheme string, credentials []byte) wire.Code {
	switch scheme {
	case "ip":
	case "digest":
		user, _, _ := strings.Cut(string(credentials), ":")
		hash := sha1.Sum(credentials) //nolint:gosec // As above.
		digest := user + ":" + base64.StdEncoding.EncodeToString(hash[:])
		if !slices.Contains(id.digests, digest) {
			id.digests = append(id.digests, digest)
		}
	default:
		return wire.AuthFailed
	}
	return wire.OK
}

// may reports whether acl grants id any one of perms.
func (id *identity) may(perms int32, acl []wire.ACL) bool {
	return slices.ContainsFunc(acl, func(entry wire.ACL) bool {
		if entry.Perms&perms == 0 {
			return false
		}
		switch entry.Scheme {
		case "digest":
			return slices.Contains(id.digests, entry.ID)
		case "ip":
			return network(entry.ID).Contains(id.addr)
		default:
			return true // resolve lets nothing else through but world:anyone.
		}
	})
}

// resolve checks the ACL of a request and returns the one to store, with
// repeats removed and "auth" replaced by the caller's digests.
func (id *identity) resolve(asked []wire.ACL) ([]wire.ACL, wire.Code) {
	if len(asked) == 0 {
		return nil, wire.InvalidACL
	}
	if slices.Equal(asked, openACL) {
		return openACL, wire.OK
	}
	var acl []wire.ACL
	for i, entry := range asked {
		switch {
		case slices.Contains(asked[:i], entry):
		case entry.Scheme == "auth" && len(id.digests) > 0:
			for _, digest := range id.digests {
				acl = append(acl, wire.ACL{Perms: entry.Perms, Scheme: "digest", ID: digest})
			}
		case entry == anyone(entry.Perms),
			entry.Scheme == "digest" && strings.Count(strings.TrimRight(entry.ID, ":"), ":") == 1,
			entry.Scheme == "ip" && network(entry.ID).Addr().Is4():
			acl = append(acl, entry)
		default:
			return nil, wire.InvalidACL
		}
	}
	return acl, wire.OK
}

// network parses the id of an ip entry. A bad one gives the zero Prefix.
func network(id string) netip.Prefix {
	if !strings.Contains(id, "/") {
		id += "/32"
	}
	prefix, _ := netip.ParsePrefix(id)
	return prefix
}

// withoutHashes is the ACL as shown to a client that may not administer the node.
func withoutHashes(acl []wire.ACL) []wire.ACL {
	acl = slices.Clone(acl)
	for i, entry := range acl {
		if entry.Scheme == "digest" {
			user, _, _ := strings.Cut(entry.ID, ":")
			acl[i].ID = user + ":x"
		}
	}
	return acl
}

// access finds the node at path, if c has any one of perms on it.
func (t *tree) access(c *conn, path string, perms int32) (*node, wire.Code) {
	n := t.get(path)
	if n == nil {
		return nil, wire.NoNode
	}
	if !c.identity.may(perms, n.acl) {
		return nil, wire.NoAuth
	}
	return n, wire.OK
}
