// Package child drives a process over its standard input and output: one line
// of JSON asks, and one answers.
package child

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
)

// A Process answers one call at a time, and exits when its input ends.
type Process[Request, Reply any] struct {
	cmd *exec.Cmd
	in  io.WriteCloser
	out *json.Decoder
}

type answer[Reply any] struct {
	Reply Reply  `json:"reply"`
	Error string `json:"error"`
}

// Start starts cmd, whose standard error becomes ours.
func Start[Request, Reply any](cmd *exec.Cmd) (*Process[Request, Reply], error) {
	cmd.Stderr = os.Stderr
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &Process[Request, Reply]{cmd, in, json.NewDecoder(out)}, nil
}

// Call sends a request and waits for its reply.
func (p *Process[Request, Reply]) Call(request Request) (Reply, error) {
	var a answer[Reply]
	if err := json.NewEncoder(p.in).Encode(request); err != nil {
		return a.Reply, fmt.Errorf("ask %s: %w", p.cmd.Args[0], err)
	}
	if err := p.out.Decode(&a); err != nil {
		return a.Reply, fmt.Errorf("read the answer of %s: %w", p.cmd.Args[0], err)
	}
	if a.Error != "" {
		return a.Reply, errors.New(a.Error)
	}
	return a.Reply, nil
}

// Close ends the process's input, and waits for it to exit.
func (p *Process[Request, Reply]) Close() error {
	return errors.Join(p.in.Close(), p.cmd.Wait())
}

// Serve is the child's side. It returns when the input ends.
func Serve[Request, Reply any](handle func(Request) (Reply, error)) error {
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for in.More() {
		var request Request
		if err := in.Decode(&request); err != nil {
			return err
		}
		reply, err := handle(request)
		a := answer[Reply]{Reply: reply}
		if err != nil {
			a.Error = err.Error()
		}
		if err := out.Encode(a); err != nil {
			return err
		}
	}
	return nil
}
