package s3

import (
	"context"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/storage/object"
)

// Signer has a catalog sign a request, whose address and headers it changes. Its errors hold no secret.
type Signer func(ctx context.Context, request *http.Request, region string) error

// remotelySigned sends each request as its signer returns it.
type remotelySigned struct {
	sign Signer
	next aws.HTTPClient
}

func (r remotelySigned) Do(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	// A signer never sees the body.
	request.Header.Set("X-Amz-Content-Sha256", "UNSIGNED-PAYLOAD")
	if err := r.sign(ctx, request, awsmiddleware.GetRegion(ctx)); err != nil {
		return nil, &object.Error{Reason: change.ReasonOf(err), Detail: err.Error(), Final: true}
	}
	return r.next.Do(request)
}
