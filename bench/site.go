package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/docent-go/docent/bench/internal/delay"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testserver"
	"github.com/docent-go/docent/zktest"
)

const roundTrip = 2 * time.Millisecond

// A network is what lies behind a row's clients.
type network struct{ delayed, ensemble bool }

var (
	near        = network{}
	far         = network{delayed: true}
	farEnsemble = network{delayed: true, ensemble: true}
)

func (n network) String() string {
	if n.delayed {
		return duration(roundTrip)
	}
	return "loopback"
}

// A site is one server or three, with the ways to reach them.
type site struct {
	server          *zktest.Server
	direct, delayed []string
	proxy           *delay.Proxy
	admin           *framework.Client // makes and checks nodes, without the delay
}

func startSite(ctx context.Context, ensemble bool, proxy *delay.Proxy) (_ *site, err error) {
	s := &site{proxy: proxy}
	opts := []zktest.Option{zktest.FullSpeed(), zktest.WithJVMFlags(jvmFlags...), zktest.WithSweepInterval(testserver.ServerSweepInterval)}
	if ensemble {
		var e *zktest.Ensemble
		if e, err = zktest.StartEnsemble(opts...); err == nil {
			s.server = e.Server
		}
	} else {
		s.server, err = zktest.Start(opts...)
	}
	if err != nil {
		return nil, err
	}
	s.direct = strings.Split(s.server.Addr(), ",")
	for _, addr := range s.direct {
		delayed, err := proxy.Listen(addr)
		if err != nil {
			return nil, errors.Join(err, s.server.Close())
		}
		s.delayed = append(s.delayed, delayed)
	}
	if s.admin, err = framework.Connect(ctx, s.server.Addr()); err != nil {
		return nil, errors.Join(err, s.server.Close())
	}
	return s, nil
}

func (s *site) close() error { return errors.Join(s.admin.Close(), s.server.Close()) }

var (
	receivedLine = regexp.MustCompile(`Received: (\d+)`)
	versionLine  = regexp.MustCompile(`version: ([\d.]+)`)
)

// status returns what a line of the server's srvr report says.
func status(addr string, line *regexp.Regexp) (string, error) {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if _, err := io.WriteString(conn, "srvr"); err != nil {
		return "", err
	}
	report, err := io.ReadAll(conn)
	if match := line.FindSubmatch(report); match != nil {
		return string(match[1]), nil
	}
	return "", errors.Join(fmt.Errorf("%s answered srvr with %q", addr, report), err)
}

// received returns the servers' own count of requests. Asking adds one for each server.
func (s *site) received() (total int, err error) {
	for _, addr := range s.direct {
		digits, err := status(addr, receivedLine)
		if err != nil {
			return 0, err
		}
		n, err := strconv.Atoi(digits)
		if err != nil {
			return 0, err
		}
		total += n
	}
	return total, nil
}

// A stage is a trial's nodes, as the benchmark itself sees them.
type stage struct {
	*site
	spec
	ctx context.Context
}

func (s stage) stat(below string) (framework.Stat, error) {
	_, stat, err := s.admin.Get(s.ctx, s.Path+below)
	return stat, err
}

// write applies n operations in order, in transactions that fit in a request.
func (s stage) write(n int, op func(i int) framework.Op) error {
	perTxn := max(1, min(1000, 500_000/(s.Size+1)))
	var ops []framework.Op
	for i := range n {
		if ops = append(ops, op(i)); len(ops) == perTxn || i == n-1 {
			if _, err := s.admin.Txn(s.ctx, ops...); err != nil {
				return err
			}
			ops = nil
		}
	}
	return nil
}

func (s stage) clear() error {
	if err := s.admin.Delete(s.ctx, s.Path, framework.Recursive()); !errors.Is(err, framework.ErrNoNode) {
		return err
	}
	return nil
}
