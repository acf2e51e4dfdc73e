package line

import (
	"context"
	"errors"
	"time"

	"github.com/docent-go/docent/framework"
)

// A Contender holds a lock or waits for it.
type Contender struct {
	Node      string    // its node's name
	Data      []byte    // what it attached
	Holds     bool      // whether nobody is in its way
	Shared    bool      // whether it is a reader
	SessionID int64     // of its client
	Token     int64     // its fence's
	Since     time.Time // when it arrived, by the server's clock
}

// Describe returns the contender whose node a GetOp has read.
func Describe(node framework.Result) Contender {
	_, name := framework.Split(node.Path)
	data, _ := splitTrace(node.Data)
	return Contender{
		Node: name, Data: data,
		SessionID: node.Stat.EphemeralOwner, Token: node.Stat.Czxid, Since: time.UnixMilli(node.Stat.Ctime),
	}
}

// Contenders returns the line at path, first come first.
func Contenders(ctx context.Context, c *framework.Client, path string) ([]Contender, error) {
	children, _, err := c.Children(ctx, path)
	if err != nil && !errors.Is(err, framework.ErrNoNode) {
		return nil, err
	}
	names := Order(children)
	reads := make([]framework.Op, len(names))
	for i, name := range names {
		reads[i] = framework.GetOp(framework.Join(path, name.Node))
	}
	nodes, err := c.Read(ctx, reads...)
	if err != nil {
		return nil, err
	}
	var contenders []Contender
	onlyReaders := true
	for i, node := range nodes {
		if errors.Is(node.Err, framework.ErrNoNode) {
			continue
		}
		if node.Err != nil {
			return nil, node.Err
		}
		contender := Describe(node)
		contender.Shared = names[i].Kind == Reader
		onlyReaders = onlyReaders && contender.Shared
		contender.Holds = len(contenders) == 0 || onlyReaders
		contenders = append(contenders, contender)
	}
	return contenders, nil
}
