package grpc

import (
	"encoding/base64"
	"encoding/json"

	"github.com/feedd/feedd/change"
)

const largestPage = 1000

type pagedRequest interface {
	GetPageSize() int32
	GetPageToken() string
}

// readPage returns the page's size, and the last item of the page before, which is zero for the first.
func readPage[Last any](request pagedRequest) (size int, last Last, err error) {
	if size = int(request.GetPageSize()); size < 0 {
		return 0, last, change.Errorf(change.InvalidArgument, "the page size is negative: give up to %d, or none", largestPage)
	} else if size == 0 || size > largestPage {
		size = largestPage
	}
	if request.GetPageToken() == "" {
		return size, last, nil
	}
	text, err := base64.RawURLEncoding.DecodeString(request.GetPageToken())
	if err != nil || json.Unmarshal(text, &last) != nil {
		return 0, last, change.Errorf(change.InvalidArgument, "the page token is damaged: pass next_page_token as it was received")
	}
	return size, last, nil
}

func pageToken(last any) (string, error) {
	text, err := json.Marshal(last)
	return base64.RawURLEncoding.EncodeToString(text), err
}
