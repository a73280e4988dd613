package kvtest

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/valkey-io/valkey-go"
)

// Valkey is a server's URL.
type Valkey string

// Settings implements [Store].
func (v Valkey) Settings(prefix string) string {
	return fmt.Sprintf("type: valkey, url: '%s', prefix: '%s:'", v, prefix)
}

func (v Valkey) do(command string, args ...string) (reply valkey.ValkeyMessage, err error) {
	options := valkey.MustParseURL(string(v))
	options.ForceSingleClient, options.DisableCache, options.DisableRetry = true, true, true
	options.ReadBufferEachConn, options.WriteBufferEachConn, options.RingScaleEachConn, options.PipelineMultiplex = 4096, 4096, 1, -1
	client, err := valkey.NewClient(options)
	if err != nil {
		return reply, err
	}
	defer client.Close()
	return client.Do(context.Background(), client.B().Arbitrary(command).Args(args...).Build()).ToMessage()
}

// onAll runs a command on all keys with a prefix.
func (v Valkey) onAll(command, prefix string) (reply valkey.ValkeyMessage, err error) {
	if reply, err = v.do("KEYS", prefix+":*"); err != nil {
		return reply, err
	}
	if keys, _ := reply.AsStrSlice(); len(keys) > 0 {
		return v.do(command, keys...)
	}
	return reply, nil
}

// Rows implements [Store].
func (v Valkey) Rows(prefix string) (rows [][]byte, err error) {
	reply, err := v.onAll("MGET", prefix)
	texts, _ := reply.AsStrSlice()
	for _, text := range texts {
		rows = append(rows, []byte(text))
	}
	return rows, err
}

// State implements [Store].
func (v Valkey) State(prefix string) ([]byte, error) {
	reply, err := v.do("GET", "feedd_sinks:"+prefix+":")
	if valkey.IsValkeyNil(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return reply.AsBytes()
}

// Set implements [Store].
func (v Valkey) Set(prefix string, id int, row []byte) (err error) {
	if key := fmt.Sprint(prefix, ":", id); row == nil {
		_, err = v.do("DEL", key)
	} else {
		_, err = v.do("MSET", key, string(row))
	}
	return err
}

// Drop implements [Store]. As FLUSHDB would, it takes the state too.
func (v Valkey) Drop(prefix string) error {
	if _, err := v.onAll("DEL", prefix); err != nil {
		return err
	}
	_, err := v.do("DEL", "feedd_sinks:"+prefix+":")
	return err
}

// Configure changes one of the server's settings.
func (v Valkey) Configure(name, value string) error {
	_, err := v.do("CONFIG", "SET", name, value)
	return err
}

// fakeValkey speaks as much of RESP2 as a sink does. Its one set is that of the sinks' prefixes.
type fakeValkey struct {
	fault   Fault
	mu      sync.Mutex
	strings map[string]string
	set     []string
	config  map[string]string
}

// FakeValkey starts a server, which ends once it is stopped and its clients have gone.
func FakeValkey(fault Fault) (_ Valkey, stop func(), _ error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	fake := &fakeValkey{fault: fault, strings: map[string]string{}, config: map[string]string{"maxmemory": "0", "maxmemory-policy": "noeviction"}}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go fake.serve(conn)
		}
	}()
	return Valkey("valkey://" + listener.Addr().String()), func() { _ = listener.Close() }, nil
}

func readCommand(in *bufio.Reader) (words []string, err error) {
	var count, size int
	if _, err = fmt.Fscanf(in, "*%d\n", &count); err != nil {
		return nil, err
	}
	for range count {
		if _, err = fmt.Fscanf(in, "$%d\n", &size); err != nil {
			return nil, err
		}
		word := make([]byte, size+2)
		if _, err = io.ReadFull(in, word); err != nil {
			return nil, err
		}
		words = append(words, string(word[:size]))
	}
	return words, nil
}

func (f *fakeValkey) serve(conn net.Conn) {
	defer func() { _ = conn.Close() }()
	in, watched := bufio.NewReader(conn), map[string]string{}
	var queued [][]string
	for words, err := readCommand(in); err == nil; words, err = readCommand(in) {
		reply := "+OK\r\n"
		switch {
		case words[0] == "EXEC":
			if !f.fault.do(func() { reply = f.exec(watched, queued) }) {
				return
			}
			queued, watched = nil, map[string]string{}
		case queued != nil:
			queued, reply = append(queued, words), "+QUEUED\r\n"
		case words[0] == "MULTI":
			queued = [][]string{}
		case words[0] == "UNWATCH":
			clear(watched)
		default:
			f.mu.Lock()
			if reply = f.run(words); words[0] == "WATCH" {
				watched[words[1]] = f.strings[words[1]]
			}
			f.mu.Unlock()
		}
		_, _ = io.WriteString(conn, reply)
	}
}

func (f *fakeValkey) exec(watched map[string]string, queued [][]string) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	for key, value := range watched {
		if f.strings[key] != value {
			return "*-1\r\n"
		}
	}
	return array(queued, f.run)
}

func bulk(text string) string { return fmt.Sprintf("$%d\r\n%s\r\n", len(text), text) }

func array[T any](items []T, spell func(T) string) string {
	var out strings.Builder
	fmt.Fprintf(&out, "*%d\r\n", len(items))
	for _, item := range items {
		out.WriteString(spell(item))
	}
	return out.String()
}

func (f *fakeValkey) get(key string) string {
	if value, found := f.strings[key]; found {
		return bulk(value)
	}
	return "$-1\r\n"
}

// keys takes only a pattern that is a prefix and a star.
func (f *fakeValkey) keys(pattern string) string {
	var keys []string
	for key := range f.strings {
		if strings.HasPrefix(key, pattern[:len(pattern)-1]) {
			keys = append(keys, key)
		}
	}
	return array(keys, bulk)
}

func (f *fakeValkey) run(words []string) string {
	switch args := words[1:]; words[0] {
	case "GET":
		return f.get(args[0])
	case "MGET":
		return array(args, f.get)
	case "KEYS":
		return f.keys(args[0])
	case "SCAN":
		return "*2\r\n" + bulk("0") + f.keys(args[2])
	case "SMEMBERS":
		return array(f.set, bulk)
	case "INFO":
		return bulk(fmt.Sprintf("maxmemory:%s\r\nmaxmemory_policy:%s\r\n", f.config["maxmemory"], f.config["maxmemory-policy"]))
	case "CONFIG":
		f.config[args[1]] = args[2]
	case "SADD":
		f.set = slices.Compact(append(f.set, args[1]))
	case "MSET":
		for pair := range slices.Chunk(args, 2) {
			f.strings[pair[0]] = pair[1]
		}
	case "DEL":
		for _, key := range args {
			delete(f.strings, key)
		}
	case "WATCH", "PING", "CLIENT":
	default:
		return fmt.Sprintf("-ERR unknown command '%s'\r\n", words[0])
	}
	return "+OK\r\n"
}
