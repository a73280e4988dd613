package web

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/access/redact"
	"github.com/feedd/feedd/internal/text/property"
)

// Signer signs requests with AWS Signature Version 4.
type Signer struct {
	Service, Region string

	credentials aws.CredentialsProvider
	signer      *v4.Signer
	token       atomic.Pointer[string] // the last session token sent
}

// NewSigner reads keys, region, profile and role from the properties under prefix ("rest." or "glue.")
// or under "client.", and takes the rest from the AWS SDK's usual sources. The region may be empty.
func NewSigner(ctx context.Context, properties property.Map, prefix, service, region string) (*Signer, error) {
	setting := func(name string) string { return properties.First(prefix+name, "client."+name) }
	options := []func(*config.LoadOptions) error{
		config.WithRegion(cmp.Or(region, setting("region"))),
		config.WithSharedConfigProfile(setting("profile-name")),
	}
	if id := setting("access-key-id"); id != "" {
		keys := credentials.NewStaticCredentialsProvider(id, setting("secret-access-key"), setting("session-token"))
		options = append(options, config.WithCredentialsProvider(keys))
	}
	loaded, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return nil, change.Errorf(change.InvalidArgument, "the AWS profile, the AWS_* variables or the files in ~/.aws are not valid: try them with `aws configure list`")
	}
	loaded.Region = cmp.Or(loaded.Region, properties.First("client.assume-role.region", "s3.region"))
	if loaded.Region == "" {
		return nil, change.Errorf(change.InvalidArgument, "no AWS region is set for the catalog: set client.region or AWS_REGION")
	}
	if role := properties.First("client.assume-role.arn", prefix+"role-arn", "client.role-arn"); role != "" {
		loaded.Credentials = assumeRole(loaded, role, properties)
	}
	return &Signer{Region: loaded.Region, Service: service, credentials: loaded.Credentials, signer: v4.NewSigner()}, nil
}

func assumeRole(loaded aws.Config, role string, properties property.Map) aws.CredentialsProvider {
	provider := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(loaded), role, func(options *stscreds.AssumeRoleOptions) {
		options.RoleSessionName = cmp.Or(properties.First("client.assume-role.session-name", "client.role-session-name"), "feedd")
		if id := properties.First("client.assume-role.external-id"); id != "" {
			options.ExternalID = &id
		}
	})
	return aws.NewCredentialsCache(provider, func(options *aws.CredentialsCacheOptions) { options.ExpiryWindow = time.Minute })
}

func (s *Signer) sign(request *http.Request, body []byte) error {
	ctx := request.Context()
	keys, err := s.credentials.Retrieve(ctx)
	if err != nil {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		reason := change.Denied
		if s.token.Load() != nil {
			// Credentials were to be had before, so their source is likely just away.
			reason = change.Unavailable
		}
		// The SDK's own text can quote what a credential process printed.
		if refusal, ok := errors.AsType[smithy.APIError](err); ok {
			return change.Errorf(reason, "AWS gave no credentials (%s): a role needs sts:AssumeRole, and a trust policy that admits the caller",
				redact.Secrets{}.Quote(refusal.ErrorCode()))
		}
		return change.Errorf(reason, "there are no AWS credentials: set client.access-key-id and client.secret-access-key, a profile or a role")
	}
	s.token.Store(&keys.SessionToken)
	if other := request.Header.Get("Authorization"); other != "" {
		// As Iceberg's Java client does, for a catalog behind a gateway that wants both.
		request.Header.Set("Original-Authorization", other)
	}
	sum := sha256.Sum256(body)
	hash := hex.EncodeToString(sum[:])
	request.Header.Set("X-Amz-Content-Sha256", hash)
	return s.signer.SignHTTP(ctx, keys, request, hash, s.Service, s.Region, time.Now())
}

func (s *Signer) sessionToken() string {
	if s == nil || s.token.Load() == nil {
		return ""
	}
	return *s.token.Load()
}

// awsHost matches a service's regional hosts: plain, FIPS, dual-stack and those of a VPC endpoint.
var awsHost = regexp.MustCompile(`^(?:vpce-[a-z0-9-]+\.)?([a-z0-9-]+?)(?:-fips)?\.([a-z]+(?:-[a-z]+)+-[0-9]+)\.(?:(?:vpce\.)?amazonaws\.com(?:\.cn)?|api\.aws)$`)

// AWSEndpoint reads the signing name and the region out of a host such as "glue-fips.us-east-1.amazonaws.com".
func AWSEndpoint(host string) (service, region string, ok bool) {
	parts := awsHost.FindStringSubmatch(strings.ToLower(host))
	if parts == nil {
		return "", "", false
	}
	return parts[1], parts[2], true
}

// StorageDefaults returns the properties with the signer's region for S3, unless they have one or the catalog
// is not AWS's own. The signer may be nil.
func (s *Signer) StorageDefaults(properties property.Map) property.Map {
	if s == nil || s.Service != "glue" && s.Service != "s3tables" || properties.First("s3.region", "client.region", "client.assume-role.region") != "" {
		return properties
	}
	return property.Merge(properties, map[string]string{"client.region": s.Region})
}
