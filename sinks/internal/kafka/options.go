package kafka

import (
	"crypto/tls"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding"
	"github.com/feedd/feedd/sinks/internal/kv"
	"github.com/feedd/feedd/sinks/internal/web"
)

// Options name a topic, and say how to reach it.
type Options struct {
	Brokers []string
	Topic   string
	// Partitions is for a topic that the sink makes. Zero leaves it to the cluster.
	Partitions               int
	Format                   encoding.Format
	Registry                 string
	SASL, Username, Password string
	// TLS is nil for plain text.
	TLS *tls.Config
}

// FitsTopic reports whether a topic's name may have the character.
func FitsTopic(r rune) bool {
	return strings.ContainsRune("._-0123456789", r) || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
}

// Validate says what is wrong with the options. It repeats none that may be secret.
func (o Options) Validate() error {
	var problem string
	switch {
	case len(o.Brokers) == 0 || slices.ContainsFunc(o.Brokers, func(broker string) bool { return broker == "" || strings.ContainsAny(broker, "/@, ") }):
		problem = "brokers must list addresses, as in [kafka1:9092, kafka2:9092]"
	case strings.ContainsFunc(o.Topic, func(r rune) bool { return !FitsTopic(r) }) || len(o.Topic) > 249 || o.Topic == stateTopic || strings.Trim(o.Topic, ".") == "":
		return change.Errorf(change.InvalidArgument, "%q cannot name a topic: set topic to a name of up to 249 letters, digits, dots, dashes and underscores", o.Topic)
	case !slices.Contains([]encoding.Format{encoding.JSONL, encoding.Debezium, encoding.Avro}, o.Format):
		return change.Errorf(change.InvalidArgument, "%q is not a format for Kafka: use json, debezium or avro", o.Format)
	case (o.Format == encoding.Avro) != (o.Registry != ""):
		problem = "the format avro needs a registry, and no other format takes one"
	case o.Registry != "" && !web.IsURL(o.Registry):
		problem = "registry is not an address: write one such as https://USER:PASSWORD@HOST:8081"
	case (o.SASL != "" || o.Username != "" || o.Password != "") && (o.mechanism() == nil || o.Username == "" || o.Password == ""):
		problem = "to sign in, set username, password, and sasl to plain, scram-sha-256 or scram-sha-512"
	case o.Partitions > 1<<20:
		problem = "partitions is too large: lower it"
	default:
		return nil
	}
	return change.Errorf(change.InvalidArgument, "%s", problem)
}

func (o Options) mechanism() sasl.Mechanism {
	switch strings.ToLower(o.SASL) {
	case "plain":
		return plain.Auth{User: o.Username, Pass: o.Password}.AsMechanism()
	case "scram-sha-256":
		return scram.Auth{User: o.Username, Pass: o.Password}.AsSha256Mechanism()
	case "scram-sha-512":
		return scram.Auth{User: o.Username, Pass: o.Password}.AsSha512Mechanism()
	default:
		return nil
	}
}

// transactionalID goes by the topic, so that a topic has one writer at a time.
func (o Options) transactionalID() string { return "feedd-" + o.Topic }

// connect leaves long waits to the sink's own retries, which show in status.
func (o Options) connect(maxBatchBytes func(topic string) int32) (*kgo.Client, error) {
	options := []kgo.Opt{
		kgo.SeedBrokers(o.Brokers...), kgo.ClientID("feedd"), kgo.DisableClientMetrics(), kgo.RetryTimeout(5 * time.Second), kgo.MetadataMinAge(100 * time.Millisecond),
		kgo.TransactionalID(o.transactionalID()), kgo.TransactionTimeout(time.Minute), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MaxBufferedRecords(1 << 15), kgo.ProducerBatchMaxBytesFn(maxBatchBytes), kgo.StopProducerOnDataLossDetected(),
	}
	if o.TLS != nil {
		options = append(options, kgo.DialTLSConfig(o.TLS))
	}
	if mechanism := o.mechanism(); mechanism != nil {
		options = append(options, kgo.SASL(mechanism))
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		return nil, change.Errorf(change.InvalidArgument, "no client for Kafka can be made (%w): correct brokers", err)
	}
	return client, nil
}

// explain gives an error its reason. Whatever it does not know may be cured by a new producer.
func (s *store) explain(err error) error {
	if err == nil || change.ReasonOf(err) != "" {
		return err
	}
	is := func(kinds ...error) bool {
		return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
	}
	switch message := s.secrets.Quote(err.Error()); {
	case is(kerr.ProducerFenced, kerr.InvalidProducerEpoch):
		return kv.Fenced(s)
	case is(kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState):
		return change.Errorf(change.Denied, "Kafka says: %s: correct sasl, username and password", message)
	case is(kerr.TopicAuthorizationFailed, kerr.ClusterAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed):
		return change.Errorf(change.Denied, "Kafka says: %s: allow Read, Write and Create on the topics %q and %q, and Write on the transactional ID %q",
			message, s.Topic, stateTopic, s.transactionalID())
	case is(kerr.MessageTooLarge, kerr.RecordListTooLarge):
		return change.Errorf(change.Unsupported, "Kafka says: %s: raise the topic's max.message.bytes, or leave the value out with columns or filter", message)
	case is(kerr.InvalidRecord, kerr.InvalidTimestamp, kerr.PolicyViolation, kerr.InvalidTopicException, kerr.InvalidPartitions, kerr.InvalidConfig, kerr.InvalidTransactionTimeout):
		return change.Errorf(change.Conflict, "Kafka says: %s: correct the settings of the topic or the cluster, and the sink goes on by itself", message)
	default:
		return change.Errorf(change.Unavailable, "Kafka is out of reach, or not ready: %s", message)
	}
}
