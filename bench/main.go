// Bench times docent beside Curator, zk.Lock and the bare driver on a real
// ZooKeeper server, and prints the ratios in Markdown.
//
//	go run .                  # every row
//	go run . -run goals       # the goals alone
//	go run . -page ../docs/performance.md -chart ../docs/performance.svg
//
// rows.go lists what is measured, and docs/performance.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime/pprof"
	"time"

	"github.com/docent-go/docent/bench/internal/cores"
	"github.com/docent-go/docent/bench/internal/delay"
)

type options struct {
	plan
	pattern, page, chart, profile string
	list, share                   bool
}

func main() {
	delay.Main()
	log.SetFlags(0)
	var o options
	flag.StringVar(&o.pattern, "run", "", "measure only the rows that match this `regexp`, in any case")
	flag.BoolVar(&o.list, "list", false, "list the rows, and measure nothing")
	flag.IntVar(&o.rounds, "rounds", 5, "how many turns each library has in a row; slow rows have at most 3")
	flag.DurationVar(&o.time, "time", 300*time.Millisecond, "how long a turn lasts")
	flag.DurationVar(&o.warm, "warm", 4*time.Second, "how long each of the JVMs' common warm-ups lasts; 0 skips all warming")
	flag.BoolVar(&o.share, "share", false, "let servers and clients share all cores, in place of half each")
	flag.StringVar(&o.profile, "cpuprofile", "", "write a CPU profile, with the tag \"library\", to this `file`")
	flag.StringVar(&o.page, "page", "", "replace the results between the markers of this Markdown `file`")
	flag.StringVar(&o.chart, "chart", "", "draw the ratios in this SVG `file`, which a -page beside it shows")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q: choose rows with -run", flag.Arg(0))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, o)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, o options) (err error) {
	if o.rounds < 1 || o.time <= 0 || o.warm < 0 {
		return errors.New("-rounds and -time must be positive, and -warm must not be negative")
	}
	rows, err := choose(o.pattern)
	if err != nil {
		return err
	}
	if o.list {
		for _, r := range rows {
			fmt.Println(r.id())
		}
		return nil
	}
	if o.page != "" {
		// Find out now, and not after ten minutes.
		if _, err := pageWith(o.page, ""); err != nil {
			return err
		}
	}

	if !o.share {
		all, err := cores.Allowed()
		if err != nil {
			return err
		}
		o.serverCores, o.clientCores = all.Halves()
	}
	b, err := start(ctx, o.plan)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.close()) }()
	setting, err := b.setting(ctx, rows[0].net)
	if err != nil {
		return err
	}
	if o.profile != "" {
		file, err := os.Create(o.profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}

	results, err := b.measureAll(ctx, rows)
	report := setting + tables(results)
	fmt.Print(report)
	if err != nil {
		return err
	}
	return publish(o, report, results)
}

func choose(pattern string) (rows []row, err error) {
	wanted, err := regexp.Compile("(?i)" + pattern)
	if err != nil {
		return nil, fmt.Errorf("-run: %w", err)
	}
	for _, g := range groups {
		for _, r := range g.rows {
			r.group = g.name
			if wanted.MatchString(r.id()) || wanted.MatchString(r.title+", "+r.net.String()) {
				rows = append(rows, r)
			}
		}
	}
	if len(rows) == 0 {
		return nil, fmt.Errorf("no row matches %q: see -list", pattern)
	}
	return rows, nil
}

// measureAll goes on past a row that fails, so that one run shows every failure.
func (b *bench) measureAll(ctx context.Context, rows []row) (results []result, failures error) {
	for i, r := range rows {
		began := time.Now()
		res, err := b.measure(ctx, r)
		if ctx.Err() != nil {
			return results, errors.Join(failures, context.Cause(ctx))
		}
		if err != nil {
			err = fmt.Errorf("%s: %w", r.id(), err)
			log.Print(err)
			failures = errors.Join(failures, err)
			continue
		}
		log.Printf("%d/%d in %.0f s %s", i+1, len(rows), time.Since(began).Seconds(), res.line())
		results = append(results, res)
	}
	return results, failures
}

func publish(o options, report string, results []result) error {
	if o.chart != "" {
		svg, err := chart(results)
		if err != nil {
			return err
		}
		if err := os.WriteFile(o.chart, []byte(svg), 0o644); err != nil {
			return err
		}
	}
	if o.page == "" {
		return nil
	}
	if o.chart != "" && filepath.Dir(o.chart) == filepath.Dir(o.page) {
		report = "![docent's speed over its best peer's](" + filepath.Base(o.chart) + ")\n\n" + report
	}
	page, err := pageWith(o.page, report)
	if err != nil {
		return err
	}
	return os.WriteFile(o.page, []byte(page), 0o644)
}

func pageWith(path, report string) (string, error) {
	page, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	return splice(string(page), report)
}
