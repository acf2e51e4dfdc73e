package sasl

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The worked example of RFC 2831, section 4.
const (
	rfcChallenge = `realm="elwood.innosoft.com",nonce="OA6MG9tEQGm2hh",qop="auth",algorithm=md5-sess,charset=utf-8`
	rfcResponse  = "d388dad90d4bbd760a152321f2143af7"
	rfcAnswer    = "rspauth=ea40f60335c427b5527b84dbabcdfffd"
)

// replay logs in to a server that says the given things, and returns what it was sent.
func replay(says ...string) (sent []string, err error) {
	d := digest{user: "chris", password: "secret", uri: "imap/elwood.innosoft.com", clientNonce: "OA6MHXh6VqTrRk"}
	err = d.login(func(token []byte) ([]byte, error) {
		sent = append(sent, string(token))
		return []byte(says[len(sent)-1]), nil
	})
	return sent, err
}

func TestLoginMatchesTheRFC(t *testing.T) {
	for _, challenge := range []string{
		rfcChallenge,
		strings.Replace(rfcChallenge, `qop="auth",`, "", 1), // as ZooKeeper sends it
		` Realm = "elwood.innosoft.com" ,realm="other",, nonce="OA6MG9t\EQGm2hh", qop="auth-int, auth", algorithm=md5-sess `,
	} {
		sent, err := replay(challenge, rfcAnswer)
		require.NoError(t, err, challenge)
		assert.Empty(t, sent[0])
		assert.Contains(t, sent[1], "response="+rfcResponse)
	}
}

func TestServerMustProveThatItKnowsThePassword(t *testing.T) {
	for _, answer := range []string{"", "rspauth=", "rspauth=" + rfcResponse, rfcAnswer + "0", "other=1"} {
		_, err := replay(rfcChallenge, answer)
		assert.ErrorContains(t, err, "did not prove", answer)
	}
}

func TestBadChallengeGetsNoResponse(t *testing.T) {
	for challenge, reason := range map[string]string{
		"":                   "no SASL configuration",
		"algorithm=md5-sess": "no nonce",
		`nonce="n"`:          "md5-sess",
		`nonce="n",algorithm=md5-sess,qop="auth-conf"`: "security layer",
		rfcChallenge + `,nonce="again"`:                "twice",
		rfcChallenge + strings.Repeat(" ", maxToken):   "limit",
		`nonce="open`: "malformed", `nonce="open\`: "malformed", `nonce="a"b`: "malformed", "nonce": "malformed", "=": "malformed",
	} {
		sent, err := replay(challenge)
		assert.ErrorContains(t, err, reason, challenge)
		assert.Len(t, sent, 1)
	}
}

func TestPrintingTheMechanismShowsNoPassword(t *testing.T) {
	assert.NotContains(t, fmt.Sprintf("%+v %#[1]v", DigestMD5("alice", "hunter2")), "hunter2")
}

func FuzzDirectives(f *testing.F) {
	for _, seed := range []string{rfcChallenge, rfcAnswer, `a="\`, `a="\"",b`, "\xff=,"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, err := replay(text, "")
		require.Error(t, err)
		if token := "a=" + quote(text); len(token) <= maxToken {
			fields, err := parseDirectives([]byte(token))
			require.NoError(t, err)
			require.Equal(t, map[string]string{"a": text}, fields)
		}
	})
}
