package framework

import "sync"

// rivals knows when two writes of one session have tried to create the same
// ephemeral node at once. The node's owner then proves nothing for either.
type rivals struct {
	mu    sync.Mutex
	paths table[string, rivalry]
}

type rivalry struct {
	writes    int
	contested bool
}

func (r *rivals) count(p *plan, delta int) {
	for _, s := range p.steps {
		if s.role == itself && s.op.has(optEphemeral) && !s.op.has(optProtected) {
			r.add(s.path, delta)
		}
	}
}

func (r *rivals) add(path string, delta int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	entry := r.paths.m[path]
	if entry.writes += delta; entry.writes == 0 {
		r.paths.delete(path)
		return
	}
	entry.contested = entry.contested || entry.writes > 1
	r.paths.put(path, entry)
}

func (r *rivals) contested(path string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.paths.m[path].contested
}
