package discovery

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/recipes/internal/errs"
)

// record is an instance as Curator stores it, in Curator's order.
type record struct {
	Name       string          `json:"name"`
	ID         string          `json:"id"`
	Address    string          `json:"address"`
	Port       *int            `json:"port"`
	SSLPort    *int            `json:"sslPort"`
	Payload    json.RawMessage `json:"payload"`
	Registered int64           `json:"registrationTimeUTC"`
	Type       Type            `json:"serviceType"`
	URISpec    *uriSpec        `json:"uriSpec"`
	// Old Curator readers refuse this field, so it is written only when false.
	Enabled *bool `json:"enabled,omitempty"`
}

type uriSpec struct {
	Parts []uriPart `json:"parts"`
}

const (
	classField = "@class"
	listClass  = "java.util.ArrayList"
)

var errNoInstance = errors.New("not an instance: it has neither an id nor an address")

// Codec converts instances to and from Curator's JSON, for use with package cache or a
// [framework.Value]. A [Registry] uses it by itself.
func Codec[T any]() codec.Codec[Instance[T]] { return codec.New(encode[T], decode[T]) }

func encode[T any](in Instance[T]) ([]byte, error) {
	payload, err := json.Marshal(in.Payload)
	if err == nil {
		payload, err = addClass(payload, in.PayloadClass)
	}
	if err != nil {
		return nil, fmt.Errorf("encode the payload: %w", err)
	}
	r := record{
		Name: in.Name, ID: in.ID, Address: in.Address, Port: orNull(in.Port), SSLPort: orNull(in.SSLPort),
		Payload: payload, Registered: millis(in.Registered), Type: cmp.Or(in.Type, Dynamic),
	}
	if parts, ok := parseURISpec(in.URISpec); !ok {
		return nil, errs.Invalid("the braces of the URISpec do not pair up")
	} else if parts != nil {
		r.URISpec = &uriSpec{parts}
	}
	if in.Disabled {
		r.Enabled = new(false)
	}
	return json.Marshal(r)
}

func orNull(port int) *int {
	if port == 0 {
		return nil
	}
	return &port
}

func decode[T any](data []byte) (Instance[T], error) {
	r, err := codec.JSON[record]().Decode(data)
	if err != nil {
		return Instance[T]{}, err
	}
	if r.ID == "" && r.Address == "" {
		return Instance[T]{}, errNoInstance
	}
	in := Instance[T]{
		Name: r.Name, ID: r.ID, Address: r.Address, Port: *cmp.Or(r.Port, new(0)), SSLPort: *cmp.Or(r.SSLPort, new(0)),
		Type: cmp.Or(r.Type, Dynamic), Disabled: r.Enabled != nil && !*r.Enabled,
	}
	if r.Registered != 0 {
		in.Registered = time.UnixMilli(r.Registered)
	}
	if r.URISpec != nil {
		in.URISpec = formatURISpec(r.URISpec.Parts)
	}
	payload, class := cutClass(r.Payload)
	if len(payload) == 0 || string(payload) == "null" {
		return in, nil
	}
	if r.Payload[0] == '{' && reflect.TypeFor[T]().Kind() == reflect.Struct {
		payload = r.Payload // It may have a field for the class.
	}
	in.PayloadClass = class
	if in.Payload, err = codec.JSON[T]().Decode(payload); err != nil {
		return Instance[T]{}, fmt.Errorf("payload: %w", err)
	}
	return in, nil
}

// addClass marks a payload as Jackson does: an object with a field, and any
// other value by making it the second of a pair. A list must have a class.
func addClass(payload json.RawMessage, class string) (json.RawMessage, error) {
	if payload[0] == '[' {
		class = cmp.Or(class, listClass)
	}
	if class == "" || string(payload) == "null" {
		return payload, nil
	}
	name, err := json.Marshal(class)
	if err != nil {
		return nil, err
	}
	if payload[0] != '{' {
		return json.Marshal([]json.RawMessage{name, payload})
	}
	if payload, _ = cutClass(payload); string(payload) == "{}" {
		return fmt.Appendf(nil, "{%q:%s}", classField, name), nil
	}
	return fmt.Appendf(nil, "{%q:%s,%s", classField, name, payload[1:]), nil
}

// cutClass undoes addClass. A payload without a class comes back as it is.
func cutClass(payload json.RawMessage) (_ json.RawMessage, class string) {
	var pair []json.RawMessage
	if json.Unmarshal(payload, &pair) == nil && len(pair) == 2 && json.Unmarshal(pair[0], &class) == nil && class != "" {
		return pair[1], class
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(payload, &fields) == nil && json.Unmarshal(fields[classField], &class) == nil {
		delete(fields, classField)
		payload, _ = json.Marshal(fields) // They have just been parsed.
	}
	return payload, class
}
