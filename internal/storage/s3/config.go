package s3

import (
	"cmp"
	"context"
	"errors"
	"os"
	"regexp"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"

	"github.com/feedd/feedd/internal/access/bearer"
	"github.com/feedd/feedd/internal/storage/object"
	"github.com/feedd/feedd/internal/text/property"
)

// New returns a client of the named bucket. It reads the environment and AWS's files, but makes no request.
// With a signer, it needs no credentials.
func New(ctx context.Context, name string, properties property.Map, sign Signer, pools *object.Pools) (object.Bucket, error) {
	cfg, err := loadConfig(ctx, properties)
	if err != nil {
		return nil, err
	}
	provider, err := credentialsOf(cfg, properties)
	if err != nil {
		return nil, err
	}
	addressing, err := addressingOf(properties)
	if err != nil {
		return nil, err
	}
	client, err := pools.Client(object.Network{Proxy: properties.First("s3.proxy-uri"), Authorities: authoritiesOf(cfg)})
	if err != nil {
		return nil, err
	}
	b := &bucket{name: name}
	b.region.Store(&cfg.Region)
	b.client = awss3.NewFromConfig(cfg, addressing, func(o *awss3.Options) {
		o.Credentials, o.HTTPClient, o.Retryer, o.RetryMaxAttempts, o.Logger = provider, client, aws.NopRetryer{}, 0, logging.Nop{}
		if sign != nil {
			o.Credentials, o.HTTPClient = nil, remotelySigned{sign, client}
		}
		// Many compatible stores refuse the checksums that the SDK would otherwise add.
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		o.ContinueHeaderThresholdBytes = -1
	})
	return b, nil
}

// awsEndpoint matches Amazon's own addresses of S3, which the default endpoint stands for.
var awsEndpoint = regexp.MustCompile(`^https://s3(-fips)?(\.dualstack)?(\.[a-z]{2}(-[a-z]+)+-[0-9]+)?\.amazonaws\.com$`)

// AccessOf describes the client that [New] would make without a signer.
func AccessOf(properties property.Map) object.Access {
	endpoint := cmp.Or(properties.First("s3.endpoint"), os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"))
	if plain, err := object.Endpoint("s3.endpoint", endpoint); err == nil {
		endpoint = plain
	}
	if awsEndpoint.MatchString(endpoint) {
		endpoint = ""
	}
	access := object.Access{Endpoint: endpoint, Proxy: properties.First("s3.proxy-uri")}
	if anonymous, _ := object.Bool(properties, "s3.anonymous", false); anonymous {
		return access
	}
	for _, prefix := range []string{"s3.", "client."} {
		if id := properties.First(prefix + "access-key-id"); id != "" {
			access.Secrets = []string{id, properties.First(prefix + "secret-access-key"), properties.First(prefix + "session-token")}
			return access
		}
	}
	access.Ambient = true
	return access
}

func loadConfig(ctx context.Context, properties property.Map) (aws.Config, error) {
	options := []func(*config.LoadOptions) error{
		config.WithRegion(properties.First("s3.region", "client.region", "client.assume-role.region")),
		config.WithDefaultRegion("us-east-1"),
		config.WithSharedConfigProfile(properties.First("s3.profile-name", "client.profile-name")),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(bearer.Timeout)),
		config.WithCredentialsCacheOptions(renewEarly),
	}
	for _, prefix := range []string{"client.", "s3."} {
		id, secret := properties.First(prefix+"access-key-id"), properties.First(prefix+"secret-access-key")
		switch {
		case id != "" && secret != "":
			static := credentials.NewStaticCredentialsProvider(id, secret, properties.First(prefix+"session-token"))
			options = append(options, config.WithCredentialsProvider(static))
		case id != "" || secret != "":
			return aws.Config{}, object.BadSetting("set both %saccess-key-id and %[1]ssecret-access-key, or neither", prefix)
		}
	}
	cfg, err := config.LoadDefaultConfig(ctx, options...)
	if missing, ok := errors.AsType[config.SharedConfigProfileNotExistError](err); ok {
		return cfg, object.BadSetting("there is no AWS profile %q", missing.Profile)
	}
	if err != nil {
		return cfg, object.BadSetting("the AWS_* variables or the files in ~/.aws are not valid: try them with `aws configure list`")
	}
	return cfg, nil
}

func renewEarly(options *aws.CredentialsCacheOptions) { options.ExpiryWindow = bearer.RenewalWindow }

func authoritiesOf(cfg aws.Config) string {
	file := os.Getenv("AWS_CA_BUNDLE")
	for _, source := range cfg.ConfigSources {
		if profile, ok := source.(config.SharedConfig); ok {
			file = cmp.Or(file, profile.CustomCABundle)
		}
	}
	return file
}

// addressingOf puts the bucket in the path by default if there is an endpoint, since few such stores have a name for each bucket.
func addressingOf(properties property.Map) (func(*awss3.Options), error) {
	virtual, err := object.Bool(properties, "s3.force-virtual-addressing", false)
	if err != nil {
		return nil, err
	}
	pathStyle, err := object.Bool(properties, "s3.path-style-access", !virtual)
	if err != nil {
		return nil, err
	}
	endpoint := properties.First("s3.endpoint")
	if endpoint != "" {
		endpoint, err = object.Endpoint("s3.endpoint", endpoint)
	}
	return func(o *awss3.Options) {
		if endpoint != "" {
			o.BaseEndpoint = &endpoint
		}
		o.UsePathStyle = pathStyle && (o.BaseEndpoint != nil || properties.First("s3.path-style-access") != "")
	}, err
}
