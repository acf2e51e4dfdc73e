package discovery

import (
	"net"
	"strconv"
	"strings"
	"time"
)

// Type is Curator's ServiceType. It decides what kind of node an instance has.
type Type string

// The types. The zero Type means Dynamic.
const (
	Dynamic           Type = "DYNAMIC"            // ephemeral
	DynamicSequential Type = "DYNAMIC_SEQUENTIAL" // ephemeral, with a number after the id
	Static            Type = "STATIC"             // persistent
	Permanent         Type = "PERMANENT"          // persistent
)

// An Instance is one place where a service can be reached. Curator calls it ServiceInstance.
type Instance[T any] struct {
	// Name is the service's, and ID tells its instances apart. Both may be any
	// UTF-8 text. [Registry.Register] makes up an ID if there is none.
	Name, ID string
	// Address is a host name or an IP address, without a port.
	Address string
	// Port and SSLPort are zero when unset.
	Port, SSLPort int
	// Payload is stored as JSON. It is the zero T if the instance has none.
	Payload T
	// PayloadClass is the payload's "@class": the Java class that Curator reads
	// it as. Without one, Java sees an object as a Map and a list as an ArrayList.
	PayloadClass string
	// Registered is kept to the millisecond. Register sets it if it is zero.
	Registered time.Time
	Type       Type
	// URISpec is a template such as "{scheme}://{address}:{port}"; see [Instance.URI].
	URISpec string
	// Disabled keeps the instance registered, but out of use.
	Disabled bool
}

// NoPayload is the T of a service without payloads. It writes none, and accepts any.
type NoPayload struct{}

// MarshalJSON returns null.
func (NoPayload) MarshalJSON() ([]byte, error) { return []byte("null"), nil }

// UnmarshalJSON ignores the value.
func (*NoPayload) UnmarshalJSON([]byte) error { return nil }

// HostPort returns the address with Port, for [net.Dial]. Without a Port it uses SSLPort.
func (in Instance[T]) HostPort() string {
	if in.Port == 0 {
		return net.JoinHostPort(in.Address, strconv.Itoa(in.SSLPort))
	}
	return net.JoinHostPort(in.Address, strconv.Itoa(in.Port))
}

// URI fills in URISpec as Curator does. The variables are scheme ("https" if
// there is an SSLPort), name, id, address, port, ssl-port, service-type and
// registration-time-utc; {[} and {]} are braces, and any other is left out.
func (in Instance[T]) URI() string {
	values := map[string]string{
		"[": "{", "]": "}", "scheme": "http", "name": in.Name, "id": in.ID, "address": in.Address,
		"service-type":          strings.ToLower(string(in.Type)),
		"registration-time-utc": strconv.FormatInt(millis(in.Registered), 10),
	}
	if in.Port != 0 {
		values["port"] = strconv.Itoa(in.Port)
	}
	if in.SSLPort != 0 {
		values["scheme"], values["ssl-port"] = "https", strconv.Itoa(in.SSLPort)
	}
	if strings.Contains(in.Address, ":") && !strings.Contains(in.URISpec, "[{address}]") {
		values["address"] = "[" + in.Address + "]"
	}
	var uri strings.Builder
	parts, _ := parseURISpec(in.URISpec)
	for _, part := range parts {
		if part.Variable {
			part.Value = values[part.Value]
		}
		uri.WriteString(part.Value)
	}
	return uri.String()
}

func millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

type uriPart struct {
	Value    string `json:"value"`
	Variable bool   `json:"variable"`
}

// parseURISpec reports false if the braces do not pair up.
func parseURISpec(spec string) (parts []uriPart, ok bool) {
	for spec != "" {
		text, rest, opened := strings.Cut(spec, "{")
		name, rest, closed := strings.Cut(rest, "}")
		if opened != closed || strings.Contains(text, "}") || strings.Contains(name, "{") {
			return nil, false
		}
		if text != "" {
			parts = append(parts, uriPart{Value: text})
		}
		if opened {
			parts = append(parts, uriPart{Value: strings.TrimSpace(name), Variable: true})
		}
		spec = rest
	}
	return parts, true
}

var escapeBraces = strings.NewReplacer("{", "{[}", "}", "{]}")

func formatURISpec(parts []uriPart) string {
	var spec strings.Builder
	for _, part := range parts {
		switch {
		case !part.Variable:
			spec.WriteString(escapeBraces.Replace(part.Value))
		case !strings.ContainsAny(part.Value, "{}"):
			spec.WriteString("{" + strings.TrimSpace(part.Value) + "}")
		}
	}
	return spec.String()
}
