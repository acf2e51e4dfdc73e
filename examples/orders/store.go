package main

import (
	"errors"
	"slices"
	"sync"
)

var errStaleToken = errors.New("a later holder of the lock has claimed the order")

type order struct {
	ID    string   `json:"id"`
	Items []string `json:"items"`
}

// A store stands in for the database that all instances share. It keeps each
// order's highest token, and so refuses a process that was paused and has lost
// its lock without knowing.
type store struct {
	mu     sync.Mutex
	items  map[string][]string
	tokens map[string]int64
}

func newStore() *store {
	return &store{items: make(map[string][]string), tokens: make(map[string]int64)}
}

// claim reads an order for a change. It records the token now, or an earlier
// holder could still write between this read and our save. In SQL:
//
//	UPDATE orders SET token = $2 WHERE id = $1 AND token <= $2 RETURNING items
func (s *store) claim(id string, token int64) (order, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if token < s.tokens[id] {
		return order{}, errStaleToken
	}
	s.tokens[id] = token
	return order{id, slices.Clone(s.items[id])}, nil
}

// save writes an order that was claimed with token. In SQL:
//
//	UPDATE orders SET items = $3 WHERE id = $1 AND token = $2
func (s *store) save(o order, token int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if token != s.tokens[o.ID] {
		return errStaleToken
	}
	s.items[o.ID] = slices.Clone(o.Items)
	return nil
}

func (s *store) get(id string) (order, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	items, ok := s.items[id]
	return order{id, slices.Clone(items)}, ok
}
