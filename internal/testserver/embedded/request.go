package embedded

import (
	"bytes"
	"strings"

	"github.com/docent-go/docent/internal/wire"
)

const requestHeaderSize = 8

// serve answers one request. The events that it causes go out before its reply.
func (s *Server) serve(c *conn, frame []byte) {
	if len(frame) < requestHeaderSize {
		s.drop(c)
		return
	}
	c.session.touch()
	var req wire.Request
	wellFormed := wire.Decode(frame, &req) == nil && !hasNullList(&req, frame)
	res := wire.Response{Header: wire.Header{Xid: req.Xid}, Op: req.Op}
	switch {
	case req.Op.IsWrite():
		tx := s.tree.begin(c)
		res.Err = wire.MarshallingError
		if wellFormed {
			res.Err = tx.apply(&req, &res)
		}
		s.watches.fire(tx.changes)
	case wellFormed:
		res.Err = s.answer(c, &req, &res)
	default:
		res.Err = wire.MarshallingError
	}
	if req.Op != wire.OpAuth {
		res.Zxid = s.tree.zxid
	}
	c.send(&res)
	if req.Op == wire.OpClose || res.Err == wire.AuthFailed {
		s.hangUp(c)
	}
}

// hasNullList reports whether a setWatches holds a null, which a real server
// refuses. Decoding turns null into empty, so only encoding again shows it.
func hasNullList(req *wire.Request, frame []byte) bool {
	return req.Watches != nil && !bytes.HasPrefix(frame, wire.Append(nil, req)[4:])
}

// answer serves every request that is not a write.
func (s *Server) answer(c *conn, req *wire.Request, res *wire.Response) wire.Code {
	switch req.Op {
	case wire.OpPing:
		res.Xid = wire.XidPing
	case wire.OpSync:
		res.Path = req.Path
	case wire.OpClose:
		s.endSession(c.session)
	case wire.OpAuth:
		return c.identity.authenticate(req.Scheme, req.Data)
	case wire.OpExists:
		return s.exists(c, req, res)
	case wire.OpGetData, wire.OpGetChildren, wire.OpGetChildren2:
		return s.get(c, req, res)
	case wire.OpGetACL:
		return s.getACL(c, req, res)
	case wire.OpMultiRead:
		return s.multiRead(c, req, res)
	case wire.OpSetWatches, wire.OpSetWatches2:
		s.watches.restore(c, req.Watches, s.tree)
	case wire.OpAddWatch:
		return s.watches.addPersistent(c, req.Path, req.Mode)
	case wire.OpRemoveWatches:
		return s.watches.remove(c, req.Path, req.Mode)
	default:
		return wire.Unimplemented
	}
	return wire.OK
}

func (s *Server) exists(c *conn, req *wire.Request, res *wire.Response) wire.Code {
	if strings.Contains(req.Path, "\x00") {
		return wire.BadArguments
	}
	if req.Watch {
		s.watches.data.add(c, req.Path, oneShot)
	}
	n := s.tree.get(req.Path)
	if n == nil {
		return wire.NoNode
	}
	res.Stat = n.stat()
	return wire.OK
}

// get reads a node's data or children. A read that fails sets no watch.
func (s *Server) get(c *conn, req *wire.Request, res *wire.Response) wire.Code {
	n, code := s.tree.access(c, req.Path, permRead)
	if code != wire.OK {
		return code
	}
	res.Stat = n.stat()
	table := s.watches.data
	if req.Op == wire.OpGetData {
		res.Data = n.data
	} else {
		res.Children, table = n.childNames(), s.watches.child
	}
	if req.Watch {
		table.add(c, req.Path, oneShot)
	}
	return wire.OK
}

func (s *Server) getACL(c *conn, req *wire.Request, res *wire.Response) wire.Code {
	n, code := s.tree.access(c, req.Path, permRead|permAdmin)
	if code != wire.OK {
		return code
	}
	res.ACL, res.Stat = n.acl, n.stat()
	if !c.identity.may(permAdmin, n.acl) {
		res.ACL = withoutHashes(n.acl)
	}
	return wire.OK
}

func (s *Server) multiRead(c *conn, req *wire.Request, res *wire.Response) wire.Code {
	res.Results = make([]wire.Response, len(req.Ops))
	for i := range req.Ops {
		step, result := &req.Ops[i], &res.Results[i]
		if step.Op != wire.OpGetData && step.Op != wire.OpGetChildren {
			return wire.MarshallingError
		}
		step.Watch, result.Op = false, step.Op
		if result.Err = s.get(c, step, result); result.Err != wire.OK {
			result.Op = wire.OpError
		}
	}
	return wire.OK
}
