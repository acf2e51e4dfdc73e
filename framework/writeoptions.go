package framework

import (
	"fmt"
	"math/bits"
	"time"

	"github.com/docent-go/docent/internal/wire"
)

// A WriteOption changes one write. A [Fence] is one too. An option that does
// not apply to the write gives [ErrInvalidArgument].
type WriteOption interface {
	apply(*writeOptions)
}

type writeOptions struct {
	flags   optionFlags
	version int32
	ttl     time.Duration
	acl     []ACL
	hold    *Hold
}

type optionFlags uint16

const (
	optEphemeral optionFlags = 1 << iota
	optSequential
	optContainer
	optTTL
	optProtected
	optParents
	optContainerParents
	optACL
	optVersion
	optRecursive
	optGuaranteed
	optFence
	// optRepeatable marks a write of our own that does no harm if applied twice.
	optRepeatable

	optCreate = optEphemeral | optSequential | optContainer | optTTL | optProtected |
		optParents | optContainerParents | optACL | optFence
)

var optionNames = [...]string{
	"Ephemeral", "Sequential", "Container", "TTL", "Protected", "Parents",
	"ContainerParents", "NodeACL", "IfVersion", "Recursive", "Guaranteed", "a fence",
}

// first names the lowest flag.
func (f optionFlags) first() string { return optionNames[bits.TrailingZeros16(uint16(f))] }

func (f optionFlags) apply(o *writeOptions) { o.flags |= f }

type optionFunc func(*writeOptions)

func (f optionFunc) apply(o *writeOptions) { f(o) }

// Ephemeral creates a node that ends with the session.
func Ephemeral() WriteOption { return optEphemeral }

// Sequential has the server append a rising ten-digit number to the name.
func Sequential() WriteOption { return optSequential }

// Container creates a node that the server removes some time after its last child.
func Container() WriteOption { return optContainer }

// TTL creates a node that the server removes once it has had no children and
// no write for d. The server needs extendedTypesEnabled, or gives [ErrUnimplemented].
func TTL(d time.Duration) WriteOption {
	return optionFunc(func(o *writeOptions) { o.flags, o.ttl = o.flags|optTTL, d })
}

// Protected puts "_c_<uuid>-" before the node's name, so that it can be found
// after a lost reply. A protected ephemeral node in a transaction is a receipt:
// while the session lives, and nobody else deletes the node, it always settles
// whether the transaction was applied.
func Protected() WriteOption { return optProtected }

// Parents makes missing parents, as persistent nodes.
func Parents() WriteOption { return optParents }

// ContainerParents makes missing parents as containers. If they were made for
// an ephemeral node, the client removes them soon after it deletes the node.
func ContainerParents() WriteOption { return optContainerParents }

// NodeACL gives the new node this ACL. Its parents get the client's.
func NodeACL(acl ...ACL) WriteOption {
	return optionFunc(func(o *writeOptions) { o.flags, o.acl = o.flags|optACL, acl })
}

// IfVersion refuses the write with [ErrBadVersion] unless the node has this
// version. Versions wrap, so -1 is one like any other, and not "any".
func IfVersion(version int32) WriteOption {
	return optionFunc(func(o *writeOptions) { o.flags, o.version = o.flags|optVersion, version })
}

// Recursive applies a delete or an ACL to a node and all below it. It is not atomic.
func Recursive() WriteOption { return optRecursive }

// Guaranteed has the client finish a delete in the background, through any
// outage, if the call cannot. It stops when the client closes.
func Guaranteed() WriteOption { return optGuaranteed }

func (o *writeOptions) has(flags optionFlags) bool { return o.flags&flags != 0 }

func writeOp(kind wire.Op, path string, data []byte, opts []WriteOption, allowed optionFlags) Op {
	op := Op{kind: kind, path: path, data: data, writeOptions: writeOptions{version: wire.AnyVersion}}
	for _, opt := range opts {
		opt.apply(&op.writeOptions)
	}
	op.err = op.validate(allowed)
	return op
}

const maxTTL = 1<<40 - 1 // milliseconds

var clashes = [...]optionFlags{
	optEphemeral | optContainer, optEphemeral | optTTL, optContainer | optTTL, optSequential | optContainer,
	optParents | optContainerParents,
}

func (o *writeOptions) validate(allowed optionFlags) error {
	if extra := o.flags &^ allowed; extra != 0 {
		return invalid(extra.first() + " does not apply here")
	}
	for _, pair := range clashes {
		if o.flags&pair == pair {
			return invalid(pair.first() + " and " + (pair & (pair - 1)).first() + " exclude each other")
		}
	}
	switch {
	case o.has(optTTL) && (o.ttl < time.Millisecond || o.ttl.Milliseconds() > maxTTL):
		return invalid(fmt.Sprintf("a TTL must be between 1ms and 34 years, not %v", o.ttl))
	case o.has(optACL) && len(o.acl) == 0:
		return invalid("the ACL is empty")
	case o.has(optFence) && o.hold == nil:
		return errZeroFence
	}
	return nil
}

// createMode returns the opcode, which decides what the server makes, and the mode.
func (o *writeOptions) createMode() (wire.Op, int32) {
	switch o.flags & (optEphemeral | optSequential | optContainer | optTTL) {
	case optEphemeral:
		return wire.OpCreate2, wire.ModeEphemeral
	case optSequential:
		return wire.OpCreate2, wire.ModePersistentSequential
	case optEphemeral | optSequential:
		return wire.OpCreate2, wire.ModeEphemeralSequential
	case optContainer:
		return wire.OpCreateContainer, wire.ModeContainer
	case optTTL:
		return wire.OpCreateTTL, wire.ModeTTL
	case optTTL | optSequential:
		return wire.OpCreateTTL, wire.ModeTTLSequential
	default:
		return wire.OpCreate2, wire.ModePersistent
	}
}
