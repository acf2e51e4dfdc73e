package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"time"
)

var cpuModel = regexp.MustCompile(`model name\s*: (.*)`)

// setting describes the machine, the versions and the proxy's delay as measured.
func (b *bench) setting(ctx context.Context, net network) (string, error) {
	s, err := b.site(ctx, net)
	if err != nil {
		return "", err
	}
	probe := on(net, "", get, shape(1, 1), 0)
	direct, directErr := b.trial(b.stage(ctx, s, probe), get, driver, s.direct, b.time)
	delayed, delayedErr := b.trial(b.stage(ctx, s, probe), get, driver, s.delayed, b.time)
	server, serverErr := status(s.direct[0], versionLine)
	java, javaErr := b.jvm.version()
	if err := errors.Join(directErr, delayedErr, serverErr, javaErr); err != nil {
		return "", err
	}

	cpu := runtime.GOARCH
	info, _ := os.ReadFile("/proc/cpuinfo") // Only Linux has it.
	if model := cpuModel.FindSubmatch(info); model != nil {
		cpu = string(model[1])
	}
	sides := "Servers and clients shared the cores"
	if b.serverCores != nil {
		sides = fmt.Sprintf("Servers had %d of the cores, and clients %d", len(b.serverCores), len(b.clientCores))
	}
	return fmt.Sprintf("Measured on %s, on %d cores (%s, %s), with %s, ZooKeeper %s and %s.\n"+
		"%s. Rounds: %d, of %s each. A read took %s on loopback, and %s through the proxy.\n",
		time.Now().Format(time.DateOnly), runtime.NumCPU(), cpu, runtime.GOOS, runtime.Version(), server, java,
		sides, b.rounds, duration(b.time), duration(median(direct.Waits)), duration(median(delayed.Waits))), nil
}
