package framework

import (
	"context"
	"crypto/sha1"
	"encoding/base64"
	"slices"

	"github.com/docent-go/docent/internal/wire"
)

// Perms is a set of permissions on a node.
type Perms int32

// The permissions. Create and delete apply to the node's children.
const (
	PermRead Perms = 1 << iota
	PermWrite
	PermCreate
	PermDelete
	PermAdmin
	PermAll = PermRead | PermWrite | PermCreate | PermDelete | PermAdmin
)

// ACL is one entry of a node's access control list. Children do not inherit it.
type ACL struct {
	Perms      Perms
	Scheme, ID string
}

// WorldACL gives perms to everyone.
func WorldACL(perms Perms) ACL { return ACL{perms, "world", "anyone"} }

// AuthACL gives perms to every identity that the writing client has proved.
func AuthACL(perms Perms) ACL { return ACL{perms, "auth", ""} }

// DigestACL gives perms to clients with these digest credentials.
func DigestACL(perms Perms, user, password string) ACL {
	sum := sha1.Sum([]byte(user + ":" + password))
	return ACL{perms, "digest", user + ":" + base64.StdEncoding.EncodeToString(sum[:])}
}

// IPACL gives perms to an address or a network, such as "10.0.0.0/8".
func IPACL(perms Perms, network string) ACL { return ACL{perms, "ip", network} }

// SASLACL gives perms to a principal that has logged in through SASL.
func SASLACL(perms Perms, principal string) ACL { return ACL{perms, "sasl", principal} }

// WithACL sets the ACL of every node that the client creates, parents and
// namespace included. Without it, nodes are open to all if the client has no
// digest or SASL credentials, and otherwise to its own identities alone.
func WithACL(acl ...ACL) Option {
	acl = slices.Clone(acl)
	return option(len(acl) > 0, "the ACL is empty", func(cfg *config) {
		cfg.acl = func(string) []ACL { return acl }
	})
}

// WithACLFunc is [WithACL] for an ACL that depends on the path. The path is
// without the client's namespace, whose own nodes are "/". A sequential node
// has no number yet. An empty result means the default.
func WithACLFunc(choose func(path string) []ACL) Option {
	return option(choose != nil, "the ACL function is nil", func(cfg *config) { cfg.acl = choose })
}

var (
	openACL    = encodeACL([]ACL{WorldACL(PermAll)})
	creatorACL = encodeACL([]ACL{AuthACL(PermAll)})
)

// aclFor returns the ACL of a new node.
func (c *core) aclFor(path string, chosen []ACL) []wire.ACL {
	if chosen == nil && c.acl != nil {
		chosen = c.acl(relative(c.root, path))
	}
	switch {
	case len(chosen) > 0:
		return encodeACL(chosen)
	case c.hasIdentity():
		return creatorACL
	default:
		return openACL
	}
}

func encodeACL(acl []ACL) []wire.ACL {
	encoded := make([]wire.ACL, len(acl))
	for i, entry := range acl {
		encoded[i] = wire.ACL{Perms: int32(entry.Perms), Scheme: entry.Scheme, ID: entry.ID}
	}
	return encoded
}

func decodeACL(encoded []wire.ACL) []ACL {
	var acl []ACL
	for _, entry := range encoded {
		acl = append(acl, ACL{Perms(entry.Perms), entry.Scheme, entry.ID})
	}
	return acl
}

// GetACL returns a node's ACL, whose version is the stat's Aversion.
func (v *view) GetACL(ctx context.Context, path string) ([]ACL, Stat, error) {
	r, err := v.one(ctx, Op{kind: wire.OpGetACL, path: path})
	return r.acl, r.Stat, err
}

// SetACL replaces a node's ACL. It takes [IfVersion], for the ACL's version,
// or [Recursive], for the whole subtree as it is found. ZooKeeper cannot put
// it in a transaction, so it takes no fence.
func (v *view) SetACL(ctx context.Context, path string, acl []ACL, opts ...WriteOption) (Stat, error) {
	op := writeOp(wire.OpSetACL, path, nil, opts, optVersion|optRecursive)
	op.acl = acl
	switch {
	case len(acl) == 0:
		op.err = invalid("the ACL is empty")
	case op.has(optVersion) && (op.has(optRecursive) || op.version == wire.AnyVersion):
		op.err = invalid("an ACL's version must be that of one node, and not -1")
	case op.has(optRecursive) && op.err == nil:
		return v.setTreeACL(ctx, op)
	}
	r, err := v.one(ctx, op)
	return r.Stat, err
}
