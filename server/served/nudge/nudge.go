// Package nudge reads a request to poll at once: a table's name, a file's path, or a bucket's notification.
package nudge

import (
	"bytes"
	"encoding/json"
	"net/url"
	"strings"
)

// Subject is where nudges are published on NATS. It lies outside every feed's subjects.
const Subject = "feedd-nudge"

// MaxBytes is the size of the largest nudge that is read.
const MaxBytes = 256 << 10

// maxTargets bounds the work that one nudge can ask for.
const maxTargets = 256

// Nudge is what to poll.
type Nudge struct {
	Tables, Paths []string
}

// notification has the fields that name a file in the events of S3 and MinIO, EventBridge, GCS, Pub/Sub and Event Grid.
type notification struct {
	Table, Path, Name string
	Records           []struct {
		S3 struct{ Object struct{ Key string } }
	}
	Detail  struct{ Object struct{ Key string } }
	Message struct{ Attributes struct{ ObjectID string } }
	Subject string
}

// Parse takes text as a table's name, or with a slash as a path. What it does not understand nudges nothing.
func Parse(body []byte) Nudge {
	var n Nudge
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff")))
	switch {
	case len(body) > MaxBytes:
	case bytes.HasPrefix(body, []byte("{")):
		n.read(append(append([]byte("["), body...), ']'))
	case bytes.HasPrefix(body, []byte("[")):
		n.read(body)
	case bytes.Contains(body, []byte("/")):
		add(&n.Paths, string(body))
	default:
		add(&n.Tables, string(body))
	}
	return n
}

func (n *Nudge) read(list []byte) {
	var events []notification
	// A field of another type than expected leaves the others filled.
	_ = json.Unmarshal(list, &events)
	for _, event := range events {
		_, blob, _ := strings.Cut(event.Subject, "/blobs/")
		add(&n.Tables, event.Table)
		add(&n.Paths, event.Path, event.Name, event.Detail.Object.Key, event.Message.Attributes.ObjectID, blob)
		for _, record := range event.Records {
			key, _ := url.QueryUnescape(record.S3.Object.Key)
			add(&n.Paths, key)
		}
	}
}

func add(list *[]string, texts ...string) {
	for _, text := range texts {
		if text != "" && len(*list) < maxTargets {
			*list = append(*list, text)
		}
	}
}
