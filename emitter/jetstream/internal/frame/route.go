package frame

import (
	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/wire/subject"
)

// maxSubjects bounds the subjects that are remembered to spare each row a string.
const maxSubjects = 4096

// router spells whole subjects.
type router struct {
	*subject.Router
	start    string
	header   string
	subjects map[string]string
	scratch  []byte
}

func newRouter(layout Layout, step *change.Step) (*router, error) {
	routing, err := subject.RoutingOf(step, layout.RouteFields, layout.Shards, layout.ShardKey)
	if err != nil {
		return nil, err
	}
	return &router{Router: subject.NewRouter(step, routing), start: layout.Subject, header: routing.Header(step.Schema), subjects: map[string]string{}}, nil
}

func (r *router) subject(op change.Op, tokens []byte) string {
	r.scratch = append(append(r.scratch[:0], op.String()...), tokens...)
	whole, known := r.subjects[string(r.scratch)]
	if !known {
		if len(r.subjects) == maxSubjects {
			clear(r.subjects)
		}
		whole = r.start + "." + string(r.scratch)
		r.subjects[whole[len(r.start)+1:]] = whole
	}
	return whole
}
