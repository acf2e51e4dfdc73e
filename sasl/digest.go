package sasl

import (
	"cmp"
	"context"
	"crypto/md5"
	"crypto/rand"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/docent-go/docent/framework"
)

const (
	// Every ZooKeeper server goes by this name, whatever its host.
	serviceURI = "zookeeper/zk-sasl-md5"
	// Each nonce is used once, for authentication alone.
	nonceCount = "00000001"
	protection = "auth"
)

// DigestMD5 logs in as user by RFC 2831, and checks that the server knows the
// password too. A server that does not is passed over for the next.
func DigestMD5(user, password string) framework.Mechanism {
	// A closure keeps the password out of whatever prints the mechanism.
	return loginFunc(func(exchange func([]byte) ([]byte, error)) error {
		d := digest{user: user, password: password, uri: serviceURI, clientNonce: rand.Text()}
		if err := d.login(exchange); err != nil {
			return fmt.Errorf("DIGEST-MD5: %w", err)
		}
		return nil
	})
}

type loginFunc func(exchange func([]byte) ([]byte, error)) error

func (f loginFunc) Login(_ context.Context, _ string, exchange func([]byte) ([]byte, error)) error {
	return f(exchange)
}

// digest is one login.
type digest struct {
	user, password, uri, clientNonce string

	// From the challenge.
	realm, nonce string
	utf8         bool
}

func (d *digest) login(exchange func([]byte) ([]byte, error)) error {
	challenge, err := exchange(nil)
	if err != nil {
		return err
	}
	if err := d.accept(challenge); err != nil {
		return err
	}
	answer, err := exchange(d.response())
	if err != nil {
		return err
	}
	fields, err := parseDirectives(answer)
	if err != nil {
		return err
	}
	if subtle.ConstantTimeCompare([]byte(fields["rspauth"]), []byte(d.proof(""))) != 1 {
		return errors.New("the server did not prove that it knows the password")
	}
	return nil
}

func (d *digest) accept(challenge []byte) error {
	if len(challenge) == 0 {
		return errors.New("the server sent no challenge; it may have no SASL configuration")
	}
	fields, err := parseDirectives(challenge)
	if err != nil {
		return err
	}
	d.realm, d.nonce, d.utf8 = fields["realm"], fields["nonce"], strings.EqualFold(fields["charset"], "utf-8")
	offered := strings.FieldsFunc(cmp.Or(fields["qop"], protection), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	switch {
	case d.nonce == "":
		return errors.New("the challenge has no nonce")
	case !strings.EqualFold(fields["algorithm"], "md5-sess"):
		return errors.New("the challenge does not offer md5-sess")
	case !slices.Contains(offered, protection):
		return errors.New("the server demands a security layer, which ZooKeeper's protocol lacks")
	}
	return nil
}

func (d *digest) response() []byte {
	charset, user := "charset=utf-8,", d.user
	if !d.utf8 {
		charset, user = "", latin1(d.user)
	}
	return fmt.Appendf(nil, "%susername=%s,realm=%s,nonce=%s,nc=%s,cnonce=%s,digest-uri=%s,response=%s,qop=%s",
		charset, quote(user), quote(d.realm), quote(d.nonce), nonceCount, quote(d.clientNonce), quote(d.uri),
		d.proof("AUTHENTICATE"), protection)
}

// proof is the client's response or, with no method, the server's.
func (d *digest) proof(method string) string {
	realm := d.realm
	if d.utf8 {
		realm = latin1(realm)
	}
	secret := hash(latin1(d.user), realm, latin1(d.password))
	key := hexHash(string(secret), d.nonce, d.clientNonce)
	return hexHash(key, d.nonce, nonceCount, d.clientNonce, protection, hexHash(method, d.uri))
}

func hash(parts ...string) []byte {
	sum := md5.Sum([]byte(strings.Join(parts, ":")))
	return sum[:]
}

func hexHash(parts ...string) string { return hex.EncodeToString(hash(parts...)) }

// latin1 converts text to ISO 8859-1 if all of it fits, as the RFC demands of what is hashed.
func latin1(text string) string {
	converted := make([]byte, 0, len(text))
	for _, r := range text {
		if r > unicode.MaxLatin1 {
			return text
		}
		converted = append(converted, byte(r))
	}
	return string(converted)
}
