package main

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/lock"
)

const (
	maxWait    = 5 * time.Second // for an order's lock, or for ZooKeeper to be back
	maxIDBytes = 128
	maxItem    = 1024
)

type service struct {
	locks *lock.Keyed
	store *store
}

func newService(c *framework.Client, store *store, ready func() bool) http.Handler {
	s := &service{lock.NewKeyed(c, "/orders", lock.WithName("order"), lock.MaxWait(maxWait)), store}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /orders/{id}/items", s.addItem)
	mux.HandleFunc("GET /orders/{id}", s.show)
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !ready() {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
		}
	})
	return mux
}

func (s *service) addItem(w http.ResponseWriter, r *http.Request) {
	id := r.PathValue("id") // Any text is a safe key.
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxItem))
	item := strings.TrimSpace(string(body))
	if err != nil || item == "" || len(id) > maxIDBytes {
		http.Error(w, "send an item of 1 to 1024 bytes, to an id of at most 128", http.StatusBadRequest)
		return
	}

	var saved *order
	err = s.locks.Do(r.Context(), id, func(_ context.Context, fence framework.Fence) error {
		o, err := s.store.claim(id, fence.Token())
		if err != nil {
			return err
		}
		o.Items = append(o.Items, item)
		if err := s.store.save(o, fence.Token()); err != nil {
			return err
		}
		saved = &o
		return nil
	})
	// The store has the last word. If it took the write, a lock lost just
	// afterwards must not make the caller send the item again.
	if saved == nil {
		slog.Warn("order not changed", "error", err)
		w.Header().Set("Retry-After", "1")
		http.Error(w, "the order was not changed; try again", http.StatusServiceUnavailable)
		return
	}
	reply(w, *saved)
}

// show takes no lock, so it works while ZooKeeper is down.
func (s *service) show(w http.ResponseWriter, r *http.Request) {
	if o, ok := s.store.get(r.PathValue("id")); ok {
		reply(w, o)
	} else {
		http.NotFound(w, r)
	}
}

func reply(w http.ResponseWriter, o order) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(o) // It fails only if the caller has gone.
}
