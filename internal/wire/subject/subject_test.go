package subject

import (
	"strings"
	"testing"
	"unicode"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
)

func TestSubjectsNeverChange(t *testing.T) {
	for table, want := range map[string]string{
		"db.flights":    "feedd.db.flights.insert",
		"flights":       "feedd._.flights.insert",
		"_._":           "feedd.%5F.%5F.insert",
		"a.b.c":         "feedd.a%2Eb.c.insert",
		".":             "feedd.%.%.insert",
		"db.* >\r\n%":   "feedd.db.%2A%20%3E%0D%0A%25.insert",
		"Zürich.東京":     "feedd.Zürich.東京.insert",
		"db.\u00a0\xff": "feedd.db.%C2%A0%FF.insert",
	} {
		assert.Equal(t, want, Of(DefaultPrefix, table, change.OpInsert))
	}
	assert.Equal(t, "%%", string(AppendRoute(nil, []byte(strings.Repeat("x", 129))))[:2])
}

func FuzzSubject(f *testing.F) {
	f.Add("db.flights", "LHR")
	f.Add("a.b.%", "_")
	f.Add("feedd.%4.%zz.insert", "a b.>")
	f.Fuzz(func(t *testing.T, table, route string) {
		_, _ = Parse(DefaultPrefix, table)
		token := string(AppendRoute(nil, []byte(route)))
		whole := Of(DefaultPrefix, table, change.OpDelete) + "." + token
		require.False(t, strings.ContainsAny(whole, "*>") || strings.Contains(whole, "..") || strings.ContainsFunc(whole, unicode.IsSpace), whole)
		parts, err := Parse(DefaultPrefix, whole)
		require.NoError(t, err)
		require.Equal(t, Parts{Table: table, Op: change.OpDelete, Route: []string{token}}, parts)
		require.NotEqual(t, Absent, token)
	})
}

func TestBadPrefixesAreRefused(t *testing.T) {
	require.NoError(t, CheckPrefix("acme.cdc-1"))
	for _, prefix := range []string{"", "a..b", "a.", "a.*", ">", "a b", "$JS", "_INBOX.x", strings.Repeat("a", 129)} {
		assert.Error(t, CheckPrefix(prefix), prefix)
	}
}

func FuzzReadLabel(f *testing.F) {
	f.Add("5", "2", change.Cursor{View: 1}.String(), "2/3")
	f.Add("0", "7", "", "3/2")
	f.Fuzz(func(t *testing.T, step, index, cursor, fragment string) {
		label, err := ReadLabel(nats.Header{HeaderStep: {step}, HeaderIndex: {index}, HeaderCursor: {cursor}, HeaderFragment: {fragment}}, 7)
		if err == nil {
			require.EqualValues(t, 7, label.Step+label.Index)
			require.LessOrEqual(t, label.Fragment.Number, label.Fragment.Of)
		}
	})
}

func TestJoinerRefusesAPayloadWithAHole(t *testing.T) {
	var joiner Joiner
	add := func(sequence uint64, fragment, data string) (string, change.Reason) {
		payload, _, err := joiner.Add(sequence, nats.Header{HeaderFragment: {fragment}}, []byte(data))
		return string(payload), change.ReasonOf(err)
	}
	add(1, "1/2", "ab")
	whole, _ := add(2, "2/2", "c")
	assert.Equal(t, "abc", whole)

	_, reason := add(3, "2/2", "c")
	assert.Equal(t, change.LostHistory, reason, "the start is missing")
	add(4, "1/2", "ab")
	_, reason = add(7, "2/2", "z")
	assert.Equal(t, change.LostHistory, reason, "the end is another payload's")
	assert.False(t, joiner.Pending())
}
