package s3

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"

	"github.com/feedd/feedd/internal/storage/object"
	"github.com/feedd/feedd/internal/text/property"
)

// credentialsOf returns nil for requests that are not to be signed.
func credentialsOf(cfg aws.Config, properties property.Map) (aws.CredentialsProvider, error) {
	if anonymous, err := object.Bool(properties, "s3.anonymous", false); anonymous || err != nil {
		return nil, err
	}
	source := &explainedCredentials{
		provider: cfg.Credentials,
		advice:   "no AWS credentials were found: set s3.access-key-id and s3.secret-access-key, AWS_PROFILE, or s3.anonymous=true",
	}
	role := properties.First("client.assume-role.arn", "s3.role-arn", "client.role-arn")
	if role == "" {
		return source, nil
	}
	cfg.Credentials, cfg.Region = source, cmp.Or(properties.First("client.assume-role.region"), cfg.Region)
	assumed := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(cfg), role, func(o *stscreds.AssumeRoleOptions) {
		o.Duration = time.Hour
		o.RoleSessionName = cmp.Or(properties.First("client.assume-role.session-name", "s3.role-session-name", "client.role-session-name"), "feedd")
		if id := properties.First("client.assume-role.external-id"); id != "" {
			o.ExternalID = &id
		}
	})
	return &explainedCredentials{
		provider: aws.NewCredentialsCache(assumed, renewEarly),
		advice:   "the role " + role + " cannot be assumed: it needs sts:AssumeRole, and a trust policy that admits the caller",
	}, nil
}

// explainedCredentials replaces a provider's errors, which can quote what a credential process printed.
type explainedCredentials struct {
	provider aws.CredentialsProvider
	advice   string
	worked   atomic.Bool
}

func (c *explainedCredentials) Retrieve(ctx context.Context) (aws.Credentials, error) {
	found, err := c.provider.Retrieve(ctx)
	if err == nil {
		c.worked.Store(true)
		return found, nil
	}
	if explained, ok := errors.AsType[*object.Error](err); ok {
		return found, explained
	}
	refusal, refused := errors.AsType[smithy.APIError](err)
	if !refused {
		return found, object.NoCredentials(c.worked.Load(), "%s", c.advice)
	}
	response := responseOf(err)
	outage := refusal.ErrorCode() == "Throttling" || response != nil && response.StatusCode >= http.StatusInternalServerError
	return found, object.NoCredentials(outage, "%s (AWS answers %s)", c.advice, object.SafeCode(refusal.ErrorCode()))
}
