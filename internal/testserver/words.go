package testserver

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"time"
)

const wordTimeout = 10 * time.Second

// Word sends a four-letter word, such as "mntr", and returns the answer.
func (s *Server) Word(ctx context.Context, word string) (string, error) {
	if !s.Running() {
		return "", fmt.Errorf("%s: %w", word, errNotRunning)
	}
	ctx, cancel := context.WithTimeout(ctx, wordTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.Addr())
	if err != nil {
		return "", fmt.Errorf("%s: %w", word, err)
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err := io.WriteString(conn, word); err != nil {
		return "", fmt.Errorf("%s: %w", word, err)
	}
	in := bufio.NewReader(conn)
	first, _ := in.ReadString('\n')
	if strings.Contains(first, "not currently serving") {
		return first, nil // A server that is starting may never hang up.
	}
	rest, err := io.ReadAll(in)
	if err != nil {
		return "", fmt.Errorf("%s: %w", word, err)
	}
	return first + string(rest), nil
}

// A Mode is a server's role.
type Mode string

// The modes.
const (
	NotServing Mode = ""
	Standalone Mode = "standalone"
	Leader     Mode = "leader"
	Follower   Mode = "follower"
	ReadOnly   Mode = "read-only"
)

// Mode asks the server for its role.
func (s *Server) Mode(ctx context.Context) (Mode, error) {
	answer, err := s.Word(ctx, "srvr")
	return Mode(field(answer, "Mode: ")), err
}

// Metric returns one of the whole numbers that "mntr" lists, such as "zk_znode_count".
func (s *Server) Metric(ctx context.Context, name string) (int, error) {
	answer, err := s.Word(ctx, "mntr")
	if err != nil {
		return 0, err
	}
	n, err := strconv.Atoi(field(answer, name+"\t"))
	if err != nil {
		return 0, fmt.Errorf("mntr gave no %s: %.80q", name, answer)
	}
	return n, nil
}

// WatchCount returns how many watches the server holds.
func (s *Server) WatchCount(ctx context.Context) (int, error) {
	return s.Metric(ctx, "zk_watch_count")
}

// field returns the rest of the first line that starts with label.
func field(text, label string) string {
	for line := range strings.Lines(text) {
		if value, ok := strings.CutPrefix(line, label); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
