package sasl

import (
	"errors"
	"fmt"
	"strings"
)

const (
	// maxToken is the RFC's bound on a challenge.
	maxToken = 2048
	blank    = " \t\r\n"
)

var errMalformed = errors.New("the server's token is malformed")

// parseDirectives reads a list such as `realm="a",charset=utf-8`. Of several
// realms it keeps the first; nothing else may come twice.
func parseDirectives(token []byte) (map[string]string, error) {
	if len(token) > maxToken {
		return nil, fmt.Errorf("%w: it has %d bytes, where the limit is %d", errMalformed, len(token), maxToken)
	}
	fields := map[string]string{}
	for rest := string(token); ; {
		if rest = strings.TrimLeft(rest, ","+blank); rest == "" {
			return fields, nil
		}
		key, after, named := strings.Cut(rest, "=")
		key = strings.ToLower(strings.TrimRight(key, blank))
		value, after, closed := cutValue(strings.TrimLeft(after, blank))
		switch _, seen := fields[key]; {
		case !named || !closed || key == "" || strings.ContainsAny(key, `,"`+blank):
			return nil, errMalformed
		case !seen:
			fields[key] = value
		case key != "realm":
			return nil, fmt.Errorf("%w: a directive comes twice", errMalformed)
		}
		rest = after
	}
}

// cutValue takes a bare or quoted value off the start of text.
func cutValue(text string) (value, rest string, ok bool) {
	if !strings.HasPrefix(text, `"`) {
		value, rest, _ = strings.Cut(text, ",")
		return strings.TrimRight(value, blank), rest, true
	}
	var unquoted []byte
	for i := 1; i < len(text); i++ {
		if text[i] == '"' {
			rest = strings.TrimLeft(text[i+1:], blank)
			return string(unquoted), rest, rest == "" || rest[0] == ','
		}
		if text[i] == '\\' && i+1 < len(text) {
			i++
		}
		unquoted = append(unquoted, text[i])
	}
	return "", "", false
}

var escapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func quote(text string) string { return `"` + escapes.Replace(text) + `"` }
