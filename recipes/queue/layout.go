package queue

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/docent-go/docent/framework"
)

// A layout is how one kind of queue names, orders and stores its items.
type layout int

const (
	fifo layout = iota
	byPriority
	byDelay
	byID
	simple
)

func (l layout) prefix() string {
	if l == simple {
		return "qn-"
	}
	return "queue-"
}

func (l layout) holds(name string) bool { return strings.HasPrefix(name, l.prefix()) }

func (l layout) pack(items [][]byte) []byte {
	if l == simple {
		return items[0]
	}
	return frame(items)
}

func (l layout) unpack(data []byte) ([][]byte, error) {
	if l == simple {
		return [][]byte{data}, nil
	}
	return unframe(data)
}

// A place orders items: by when they are due, and then by text.
type place struct {
	due  int64 // in milliseconds since 1970; zero outside a delay queue
	text string
}

// place accepts a name without a label in any queue, as Curator gives one to an
// item that it puts back.
func (l layout) place(name string) place {
	label, number, labelled := splitLabel(name)
	switch {
	case l == byDelay && labelled:
		due, _ := strconv.ParseUint(label, 16, 63) // What is no time is due at once.
		return place{due: int64(due), text: number}
	case l == byID && labelled:
		return place{text: number}
	default:
		return place{text: strings.TrimPrefix(name, l.prefix())}
	}
}

// splitLabel takes apart "queue-|label|number".
func splitLabel(name string) (label, number string, ok bool) {
	rest, ok := strings.CutPrefix(name, fifo.prefix()+"|")
	if !ok {
		return "", "", false
	}
	return strings.Cut(rest, "|")
}

// priorityLabel sorts as text in the order of the numbers.
func priorityLabel(priority int32) string {
	if priority < 0 {
		return fmt.Sprintf("0%08X", uint32(priority))
	}
	return fmt.Sprintf("1%08X", priority)
}

// dueLabel rounds up, so that nothing comes early. To Curator, zero is no time.
func dueLabel(due time.Time) string {
	return fmt.Sprintf("|%08X|", max(due.Add(time.Millisecond-1).UnixMilli(), 1))
}

// idLabel escapes what Curator would turn into "_", and so keeps all ids apart.
func idLabel(id string) string {
	return "|" + strings.ReplaceAll(framework.Escape(id), "|", "%7C") + "|"
}

// idOf returns the id in an item's name.
func idOf(name string) (id string, ok bool) {
	label, _, ok := splitLabel(name)
	return framework.Unescape(strings.ReplaceAll(label, "%7C", "|")), ok
}
