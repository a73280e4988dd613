// Package s3 is the client of Amazon S3 and of the stores that speak its protocol.
// It finds a bucket's region from the first answer that names another.
package s3

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/storage/object"
)

type bucket struct {
	client *awss3.Client
	name   string
	region atomic.Pointer[string]
}

// call makes a request in the bucket's region, and a second one if the answer names another.
func call[In, Out any](ctx context.Context, b *bucket, operation func(context.Context, In, ...func(*awss3.Options)) (Out, error), input func() In) (Out, error) {
	for redirected := false; ; redirected = true {
		region := *b.region.Load()
		out, err := operation(ctx, input(), func(o *awss3.Options) { o.Region = region })
		if err == nil {
			return out, nil
		}
		var actual string
		if response := responseOf(err); response != nil {
			actual = response.Header.Get("X-Amz-Bucket-Region")
		}
		if redirected || actual == region || !smithyhttp.ValidHostLabel(actual) {
			return out, describe(err)
		}
		b.region.Store(&actual)
	}
}

func responseOf(err error) *smithyhttp.Response {
	var failure interface{ HTTPResponse() *smithyhttp.Response }
	if errors.As(err, &failure) && failure.HTTPResponse() != nil && failure.HTTPResponse().Response != nil && failure.HTTPResponse().StatusCode != 0 {
		return failure.HTTPResponse()
	}
	return nil
}

func describe(err error) *object.Error {
	response := responseOf(err)
	refusal, refused := errors.AsType[smithy.APIError](err)
	switch {
	case errors.As(err, new(*object.Error)), errors.As(err, new(*smithyhttp.RequestSendError)):
		return object.Broken(err)
	case response == nil:
		return object.BadSetting("the bucket, key, region and endpoint do not make a valid S3 address")
	case !refused && response.StatusCode < http.StatusMultipleChoices:
		return object.Broken(err)
	case !refused:
		return object.Refusal(response.Response, "")
	}
	e := object.Refusal(response.Response, refusal.ErrorCode())
	switch e.Code {
	case "NoSuchBucket":
		return e.NoBucket()
	case "NoSuchUpload", "RequestTimeout", "SlowDown", "ConditionalRequestConflict", "OperationAborted", "IncompleteBody":
		e.Reason = change.Unavailable
	case "ExpiredToken", "InvalidToken", "InvalidTokenId", "TokenRefreshRequired":
		e.Reason, e.Detail = change.Denied, "the session token has lapsed or is wrong"
	case "InvalidAccessKeyId", "SignatureDoesNotMatch":
		e.Reason, e.Detail = change.Denied, "the access key or its secret is wrong"
	case "RequestTimeTooSkewed":
		e.Reason, e.Detail = change.Denied, "set this machine's clock"
	case "InvalidObjectState":
		e.Reason, e.Detail = change.Unsupported, "the object is archived: restore it"
	case "PermanentRedirect", "AuthorizationHeaderMalformed", "IllegalLocationConstraintException":
		e.Reason, e.Detail = change.InvalidArgument, "set s3.region to the bucket's region"
	}
	return e
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func (b *bucket) Get(ctx context.Context, key string, part object.Part) (*object.Body, error) {
	out, err := call(ctx, b, b.client.GetObject, func() *awss3.GetObjectInput {
		return &awss3.GetObjectInput{Bucket: &b.name, Key: &key, Range: optional(part.Header())}
	})
	if err != nil {
		return nil, err
	}
	return object.NewBody(out.Body, awsmiddleware.GetRawResponse(out.ResultMetadata).(*smithyhttp.Response).Response)
}

func (b *bucket) Head(ctx context.Context, key string) (object.Entry, error) {
	out, err := call(ctx, b, b.client.HeadObject, func() *awss3.HeadObjectInput {
		return &awss3.HeadObjectInput{Bucket: &b.name, Key: &key}
	})
	if err != nil {
		return object.Entry{}, err
	}
	return object.Entry{Key: key, Size: aws.ToInt64(out.ContentLength), Modified: aws.ToTime(out.LastModified)}, nil
}

func (b *bucket) List(ctx context.Context, prefix, token string) ([]object.Entry, string, error) {
	out, err := call(ctx, b, b.client.ListObjectsV2, func() *awss3.ListObjectsV2Input {
		return &awss3.ListObjectsV2Input{
			Bucket: &b.name, Prefix: &prefix, Delimiter: new("/"), ContinuationToken: optional(token), EncodingType: types.EncodingTypeUrl,
		}
	})
	if err != nil {
		return nil, "", err
	}
	// The SDK reads any page, even a proxy's, as an empty listing.
	if out.Name == nil && out.IsTruncated == nil && out.KeyCount == nil && len(out.Contents)+len(out.CommonPrefixes) == 0 {
		return nil, "", object.BadSetting("the answer is not an S3 listing: check s3.endpoint")
	}
	if aws.ToBool(out.IsTruncated) && aws.ToString(out.NextContinuationToken) == "" {
		return nil, "", &object.Error{Reason: change.Unsupported, Detail: "the store cuts its listing short, and gives no token for the rest: it must support ListObjectsV2"}
	}
	decode := func(key *string) string {
		if decoded, err := url.QueryUnescape(aws.ToString(key)); err == nil && out.EncodingType == types.EncodingTypeUrl {
			return decoded
		}
		return aws.ToString(key)
	}
	var entries []object.Entry
	for _, file := range out.Contents {
		entries = append(entries, object.Entry{Key: decode(file.Key), Size: aws.ToInt64(file.Size), Modified: aws.ToTime(file.LastModified)})
	}
	for _, folder := range out.CommonPrefixes {
		entries = append(entries, object.Entry{Key: decode(folder.Prefix)})
	}
	return entries, aws.ToString(out.NextContinuationToken), nil
}

func (b *bucket) Delete(ctx context.Context, key string) error {
	_, err := call(ctx, b, b.client.DeleteObject, func() *awss3.DeleteObjectInput {
		return &awss3.DeleteObjectInput{Bucket: &b.name, Key: &key}
	})
	return err
}

func (b *bucket) Permission(action object.Action) string {
	return map[object.Action]string{
		object.Read:   "s3:GetObject, and s3:ListBucket for S3 to tell when a file is missing",
		object.List:   "s3:ListBucket",
		object.Write:  "s3:PutObject",
		object.Delete: "s3:DeleteObject",
	}[action]
}
