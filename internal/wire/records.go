package wire

// ConnectRequest is the first frame that a client sends.
type ConnectRequest struct {
	Protocol  int32
	LastZxid  int64
	TimeoutMs int32
	SessionID int64
	Password  []byte
	ReadOnly  bool // old clients leave it out
}

func (r *ConnectRequest) code(c *coder) {
	c.int32(&r.Protocol)
	c.int64(&r.LastZxid)
	c.int32(&r.TimeoutMs)
	c.int64(&r.SessionID)
	c.bytes(&r.Password)
	if !c.decoding || len(c.buf) > 0 {
		c.bool(&r.ReadOnly)
	}
}

// ConnectResponse answers a ConnectRequest. A zero SessionID means expiry.
type ConnectResponse struct {
	Protocol  int32
	TimeoutMs int32
	SessionID int64
	Password  []byte
	ReadOnly  bool // old servers leave it out
}

func (r *ConnectResponse) code(c *coder) {
	c.int32(&r.Protocol)
	c.int32(&r.TimeoutMs)
	c.int64(&r.SessionID)
	c.bytes(&r.Password)
	if !c.decoding || len(c.buf) > 0 {
		c.bool(&r.ReadOnly)
	}
}

// Stat is a node's metadata.
type Stat struct {
	Czxid, Mzxid                int64
	Ctime, Mtime                int64
	Version, Cversion, Aversion int32
	EphemeralOwner              int64
	DataLength, NumChildren     int32
	Pzxid                       int64
}

// StatSize is the length of an encoded Stat.
const StatSize = 68

func (s *Stat) code(c *coder) {
	c.int64(&s.Czxid)
	c.int64(&s.Mzxid)
	c.int64(&s.Ctime)
	c.int64(&s.Mtime)
	c.int32(&s.Version)
	c.int32(&s.Cversion)
	c.int32(&s.Aversion)
	c.int64(&s.EphemeralOwner)
	c.int32(&s.DataLength)
	c.int32(&s.NumChildren)
	c.int64(&s.Pzxid)
}

// ACL is one entry of an access control list.
type ACL struct {
	Perms      int32
	Scheme, ID string
}

// Watches is the body of setWatches. Only setWatches2 has the last two lists.
type Watches struct {
	Zxid                  int64
	Data, Exist, Child    []string
	Persistent, Recursive []string
}

// Request is any request after the handshake. Op decides which fields count;
// an unknown Op has no body.
type Request struct {
	Xid     int32
	Op      Op
	Path    string
	Data    []byte // a node's data, credentials or a SASL token
	ACL     []ACL
	Mode    int32 // of a create, addWatch or removeWatches
	Version int32
	TTL     int64 // milliseconds
	Watch   bool
	Scheme  string
	Ops     []Request // the steps of a multi or multiRead
	Watches *Watches
}

// SizeHint is room enough for most encodings of r.
func (r *Request) SizeHint() int {
	size := 40 + len(r.Path) + len(r.Data) + 32*len(r.ACL)
	for i := range r.Ops {
		size += r.Ops[i].SizeHint() - 20 // A step has no header of its own.
	}
	if w := r.Watches; w != nil {
		for _, paths := range [...][]string{w.Data, w.Exist, w.Child} {
			for _, path := range paths {
				size += 4 + len(path)
			}
		}
	}
	return size
}

func (r *Request) code(c *coder) {
	c.int32(&r.Xid)
	c.int32((*int32)(&r.Op))
	if r.Op != OpMulti && r.Op != OpMultiRead {
		r.body(c)
		return
	}
	for i := 0; c.err == nil; i++ {
		h := endOfSteps
		if i < len(r.Ops) {
			h = stepHeader{op: r.Ops[i].Op, err: -1}
		}
		if h.code(c); h.done || c.err != nil {
			return
		}
		if c.decoding {
			r.Ops = append(r.Ops, Request{Op: h.op})
		}
		r.Ops[i].body(c)
	}
}

func (r *Request) body(c *coder) {
	switch r.Op {
	case OpCreate, OpCreate2, OpCreateContainer, OpCreateTTL:
		c.string(&r.Path)
		c.bytes(&r.Data)
		c.acls(&r.ACL)
		c.int32(&r.Mode)
		if r.Op == OpCreateTTL {
			c.int64(&r.TTL)
		}
	case OpDelete, OpCheck:
		c.string(&r.Path)
		c.int32(&r.Version)
	case OpExists, OpGetData, OpGetChildren, OpGetChildren2:
		c.string(&r.Path)
		c.bool(&r.Watch)
	case OpSetData:
		c.string(&r.Path)
		c.bytes(&r.Data)
		c.int32(&r.Version)
	case OpGetACL, OpSync:
		c.string(&r.Path)
	case OpSetACL:
		c.string(&r.Path)
		c.acls(&r.ACL)
		c.int32(&r.Version)
	case OpAddWatch, OpRemoveWatches:
		c.string(&r.Path)
		c.int32(&r.Mode)
	case OpAuth:
		c.int32(&r.Mode)
		c.string(&r.Scheme)
		c.bytes(&r.Data)
	case OpSASL:
		c.bytes(&r.Data)
	case OpSetWatches, OpSetWatches2:
		if r.Watches == nil {
			r.Watches = new(Watches)
		}
		c.int64(&r.Watches.Zxid)
		c.strings(&r.Watches.Data)
		c.strings(&r.Watches.Exist)
		c.strings(&r.Watches.Child)
		if r.Op == OpSetWatches2 {
			c.strings(&r.Watches.Persistent)
			c.strings(&r.Watches.Recursive)
		}
	}
}

// Header starts every frame that a server sends after the handshake.
type Header struct {
	Xid  int32
	Err  Code
	Zxid int64
}

func (h *Header) code(c *coder) {
	c.int32(&h.Xid)
	c.int64(&h.Zxid)
	c.int32((*int32)(&h.Err))
}

// Response answers a Request. It has a body only when Err is OK, and Op
// decides which fields count. In Results, a failed step is an OpError with
// its code in Err.
type Response struct {
	Header
	Op       Op
	Path     string
	Data     []byte
	Stat     Stat
	Children []string
	ACL      []ACL
	Results  []Response
}

func (r *Response) code(c *coder) {
	if r.Header.code(c); r.Err != OK {
		return
	}
	if r.Op != OpMulti && r.Op != OpMultiRead {
		r.body(c)
		return
	}
	for i := 0; c.err == nil; i++ {
		h := endOfSteps
		if i < len(r.Results) {
			h = stepHeader{op: r.Results[i].Op, err: r.Results[i].Err}
		}
		if h.code(c); h.done || c.err != nil {
			return
		}
		if c.decoding {
			r.Results = append(r.Results, Response{Op: h.op})
		}
		r.Results[i].body(c)
	}
}

func (r *Response) body(c *coder) {
	switch r.Op {
	case OpError, OpAddWatch: // The Java client reads addWatch's code a second time.
		c.int32((*int32)(&r.Err))
	case OpCreate, OpSync:
		c.string(&r.Path)
	case OpCreate2, OpCreateContainer, OpCreateTTL:
		c.string(&r.Path)
		r.Stat.code(c)
	case OpExists, OpSetData, OpSetACL:
		r.Stat.code(c)
	case OpGetData:
		c.bytes(&r.Data)
		r.Stat.code(c)
	case OpGetACL:
		c.acls(&r.ACL)
		r.Stat.code(c)
	case OpGetChildren:
		c.strings(&r.Children)
	case OpGetChildren2:
		c.strings(&r.Children)
		r.Stat.code(c)
	case OpSASL:
		c.bytes(&r.Data)
	}
}

// stepHeader precedes each step of a multi, and ends the list.
type stepHeader struct {
	op   Op
	done bool
	err  Code
}

var endOfSteps = stepHeader{op: OpError, done: true, err: -1}

func (h *stepHeader) code(c *coder) {
	c.int32((*int32)(&h.op))
	c.bool(&h.done)
	c.int32((*int32)(&h.err))
}

// Event is a watch notification. Its Xid is XidEvent.
type Event struct {
	Header
	Type  EventType
	State int32
	Path  string
}

func (e *Event) code(c *coder) {
	e.Header.code(c)
	c.int32((*int32)(&e.Type))
	c.int32(&e.State)
	c.string(&e.Path)
}
