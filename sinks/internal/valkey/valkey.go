// Package valkey keeps a copy in Valkey or Redis: a JSON string for each row, under a prefix.
//
// Each batch is one transaction, which also replaces the state, and only if that is still the one last written.
// So a second writer is kept out, and a server that loses its last writes loses the state's with them.
package valkey

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	client "github.com/valkey-io/valkey-go"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/sinks/internal/keyed"
	"github.com/feedd/feedd/sinks/internal/kv"
)

// prefixesKey is the set of all sinks' prefixes. Each has its state under that name, a colon and itself.
const prefixesKey = "feedd_sinks"

// Validate says what is wrong with a sink's settings. It never repeats the URL, which may hold a password.
func Validate(url, prefix string) error {
	if _, err := client.ParseURL(url); err != nil {
		return change.Errorf(change.InvalidArgument, "url names no server: write valkey://USER:PASSWORD@HOST:PORT/DATABASE, or valkeys:// for TLS")
	}
	if overlap(prefix, prefixesKey) {
		return change.Errorf(change.InvalidArgument, "the prefix %q overlaps feedd's own keys, which start with %s: set another", prefix, prefixesKey)
	}
	return nil
}

func overlap(a, b string) bool { return strings.HasPrefix(a, b) || strings.HasPrefix(b, a) }

type store struct {
	pool             *Pool
	client           client.Client
	prefix, stateKey string
	// stored is the state's text as it was last claimed or written.
	stored string
}

func (s *store) Names() (string, string) { return fmt.Sprintf("the prefix %q", s.prefix), "prefix" }

func (s *store) command(name string, args ...string) client.Completed {
	return s.client.B().Arbitrary(name).Args(args...).Build()
}

func (s *store) do(ctx context.Context, name string, args ...string) client.ValkeyResult {
	return s.client.Do(ctx, s.command(name, args...))
}

func textOf(result client.ValkeyResult) (string, error) {
	text, err := result.ToString()
	if client.IsValkeyNil(err) {
		return "", nil
	}
	return text, err
}

func (s *store) load(ctx context.Context) (state kv.State, text string, err error) {
	if text, err = textOf(s.do(ctx, "GET", s.stateKey)); err == nil && text != "" && json.Unmarshal([]byte(text), &state) != nil {
		err = change.Errorf(change.Damaged, "the key %q is not as feedd wrote it: delete it to have the sink start over", s.stateKey)
	}
	return state, text, s.pool.explain(err)
}

func (s *store) Load(ctx context.Context, _ bool) (kv.State, error) {
	state, _, err := s.load(ctx)
	return state, err
}

// Claim refuses a prefix within another sink's, or around it, since a reset would take that one's keys for its own.
func (s *store) Claim(ctx context.Context) (state kv.State, err error) {
	if state, s.stored, err = s.load(ctx); err != nil {
		return state, err
	}
	if err := s.checkEviction(ctx); err != nil {
		return state, err
	}
	others, err := s.do(ctx, "SMEMBERS", prefixesKey).AsStrSlice()
	for _, other := range others {
		if other != s.prefix && overlap(other, s.prefix) {
			return state, change.Errorf(change.Conflict,
				"the prefix %q overlaps %q, which another sink has: set another, or if that sink is gone, remove its prefix from the set %s", s.prefix, other, prefixesKey)
		}
	}
	if err == nil {
		err = s.do(ctx, "SADD", prefixesKey, s.prefix).Error()
	}
	return state, s.pool.explain(err)
}

func (*store) Codec(_ context.Context, schema *change.Schema, key keyed.Key) (kv.Codec, error) {
	return kv.JSON(schema, key), nil
}

func (s *store) Write(ctx context.Context, _ *change.Step, entries []kv.Entry, next kv.State) error {
	state, err := json.Marshal(next)
	if err != nil {
		return err
	}
	// A step's deletes come first, and a comparison has each key once.
	var gone, pairs []string
	for _, entry := range entries {
		if key := s.prefix + string(entry.Key); entry.Op == change.OpDelete {
			gone = append(gone, key)
		} else {
			pairs = append(pairs, key, client.BinaryString(entry.Value))
		}
	}
	commands := client.Commands{s.command("MULTI")}
	if len(gone) > 0 {
		commands = append(commands, s.command("DEL", gone...))
	}
	commands = append(commands, s.command("MSET", append(pairs, s.stateKey, string(state))...), s.command("EXEC"))
	err = s.client.Dedicated(func(conn client.DedicatedClient) error {
		results := conn.DoMulti(ctx, s.command("UNWATCH"), s.command("WATCH", s.stateKey), s.command("GET", s.stateKey))
		if err := firstError(results[:2]); err != nil {
			return err
		}
		if stored, err := textOf(results[2]); err != nil {
			return err
		} else if stored != s.stored {
			return kv.Fenced(s)
		}
		return firstError(conn.DoMulti(ctx, commands...))
	})
	if s.stored = string(state); client.IsValkeyNil(err) {
		return kv.Fenced(s)
	}
	return s.pool.explain(err)
}

func firstError(results []client.ValkeyResult) error {
	for _, result := range results {
		if err := result.Error(); err != nil {
			return err
		}
	}
	return nil
}

func (*store) Commit(context.Context) error { return nil }

var escapeGlob = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`)

// Scan gives a key that holds no string an empty value, which is no row's.
func (s *store) Scan(ctx context.Context, each func(key, value []byte) error) error {
	for cursor := uint64(0); ; {
		page, err := s.do(ctx, "SCAN", fmt.Sprint(cursor), "MATCH", escapeGlob.Replace(s.prefix)+"*", "COUNT", "2000").AsScanEntry()
		var values []client.ValkeyMessage
		if err == nil && len(page.Elements) > 0 {
			values, err = s.do(ctx, "MGET", page.Elements...).ToArray()
		}
		if err != nil {
			return s.pool.explain(err)
		}
		for i := range values {
			text, _ := values[i].ToString()
			if err := each([]byte(page.Elements[i][len(s.prefix):]), append([]byte{}, text...)); err != nil {
				return err
			}
		}
		if cursor = page.Cursor; cursor == 0 {
			return nil
		}
	}
}

// Probe queues the sink's commands and discards them, since the server checks the rights as it queues.
func (s *store) Probe(ctx context.Context) error {
	key := s.prefix + "0"
	err := s.client.Dedicated(func(conn client.DedicatedClient) error {
		// Without MULTI, what follows would be carried out.
		if err := firstError(conn.DoMulti(ctx, s.command("WATCH", s.stateKey), s.command("UNWATCH"), s.command("MULTI"))); err != nil {
			conn.Close()
			return err
		}
		defer conn.Close()
		return firstError(conn.DoMulti(ctx, s.command("MSET", key, "", s.stateKey, ""), s.command("DEL", key), s.command("MGET", key),
			s.command("SCAN", "0"), s.command("SADD", prefixesKey, s.prefix), s.command("SMEMBERS", prefixesKey)))
	})
	return cmp.Or(s.pool.explain(err), s.checkEviction(ctx))
}

// checkEviction passes a server that does not tell its policy. The volatile policies evict only keys that expire, which no row does.
func (s *store) checkEviction(ctx context.Context) error {
	if memory, _ := s.do(ctx, "INFO", "memory").ToString(); strings.Contains(memory, "maxmemory_policy:allkeys") && !strings.Contains(memory, "maxmemory:0\r") {
		return change.Errorf(change.Conflict, "the server may evict any key, and so would lose part of the copy: set its maxmemory-policy to noeviction or a volatile one")
	}
	return nil
}

func (*store) Close() {}
