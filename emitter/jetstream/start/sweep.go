package start

import (
	"context"
	"crypto/rand"
	"regexp"
	"strings"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/feedd/feedd/emitter/jetstream"
	"github.com/feedd/feedd/internal/retry"
	"github.com/feedd/feedd/internal/wire/subject"
)

// ownPrefix starts the prefix of every stream that a consumer asks for.
func (s *Service) ownPrefix() string { return s.options.Prefix + "-own." }

func (s *Service) newPrefix() string { return s.ownPrefix() + strings.ToLower(rand.Text()[:12]) }

// sweep has the streams removed that the list lacks, until ctx ends. Nobody publishes to those, so their consumers would wait for ever.
// One is left when NATS creates it while it is being removed, or when the checkpoint store is lost or restored.
func (s *Service) sweep(ctx context.Context) {
	for {
		found := s.streamsInNATS(ctx)
		// A stream is listed before it is created, so the list is read last.
		if listed, _, err := s.load(ctx); err == nil {
			for _, e := range found {
				// The streams of a table that is not served here may be another deployment's.
				if _, err := s.options.Job(e.Table); err == nil && listed.find(e.Prefix) == nil && s.relist(ctx, e) == nil {
					s.options.Logger.Info("removing a consumer's stream that no checkpoint knows", "table", e.Table, "prefix", e.Prefix)
				}
			}
		}
		if retry.Sleep(ctx, s.options.Config.lookEvery()) != nil {
			return
		}
	}
}

// streamsInNATS returns the consumers' streams, as far as NATS answers.
func (s *Service) streamsInNATS(ctx context.Context) (found entries) {
	ctx, cancel := context.WithTimeout(ctx, longestLook)
	defer cancel()
	shape := regexp.MustCompile(`^((` + regexp.QuoteMeta(s.ownPrefix()) + `[a-z2-7]{12})\.[^.]+\.[^.]+)\.>$`)
	for name := range s.options.JS.StreamNames(ctx, natsjs.WithStreamListSubject(s.ownPrefix()+">")).Name() {
		stream, err := s.options.JS.Stream(ctx, name)
		if err != nil {
			continue
		}
		config := stream.CachedInfo().Config
		if parts := shape.FindStringSubmatch(strings.Join(config.Subjects, " ")); parts != nil && jetstream.Carries(config, parts[2], subject.TableOf(parts[1])) {
			found = append(found, entry{Table: subject.TableOf(parts[1]), Prefix: parts[2]})
		}
	}
	return found
}
