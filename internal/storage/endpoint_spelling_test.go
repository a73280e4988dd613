package storage

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnEndpointIsTrustedInAnySpelling(t *testing.T) {
	t.Setenv("AWS_ENDPOINT_URL", "")
	t.Setenv("AWS_ENDPOINT_URL_S3", "")
	for _, c := range []struct {
		own, named string
		trusted    bool
	}{
		{"https://S3.Example.com:443", "https://s3.example.com/", true},
		{"http://s3.example.com", "http://s3.example.com:80", true},
		{"", "https://s3.eu-west-1.amazonaws.com/", true},
		{"", "https://s3-fips.dualstack.us-gov-west-1.amazonaws.com", true},
		{"", "https://s3.amazonaws.com", true},

		{"https://s3.example.com", "http://s3.example.com", false},
		{"https://s3.example.com", "https://s3.example.com:80", false},
		{"https://s3.example.com", "https://s3.amazonaws.com", false},
		{"", "http://s3.eu-west-1.amazonaws.com", false},
		{"", "https://s3.eu-west-1.amazonaws.com.example.com", false},
		{"", "https://s3.execute-api.eu-west-1.amazonaws.com", false},
	} {
		err := checkEndpoint(address{cloud: amazon, bucket: "lake"}, map[string]string{"s3.endpoint": c.own}, map[string]string{"s3.endpoint": c.named}, []string{c.named})
		if c.trusted {
			assert.NoError(t, err, c)
		} else {
			assert.ErrorContains(t, err, `set s3.endpoint to "`+c.named+`"`, c)
		}
	}
}
