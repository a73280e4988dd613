package azure

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/feedd/feedd/internal/access/bearer"
	"github.com/feedd/feedd/internal/storage/object"
	"github.com/feedd/feedd/internal/text/property"
)

const storageScope = "https://storage.azure.com/.default"

// connect returns a client of the container at an address, with the first credentials that the settings hold.
func connect(address string, a account, properties property.Map, options *container.ClientOptions) (*container.Client, error) {
	anonymous, err := object.Bool(properties, "adls.anon", false)
	switch token := properties.First("adls.token"); {
	case err != nil:
		return nil, err
	case a.sas != "":
		address += "?" + strings.TrimPrefix(a.sas, "?")
	case token != "":
		options.PerRetryPolicies = withTokens(bearer.NewCache(token, nil))
	case anonymous:
	case a.key != "":
		key, err := container.NewSharedKeyCredential(a.name, a.key)
		if err != nil {
			return nil, object.BadSetting("the key of the Azure account %q is not base64", a.name)
		}
		return container.NewClientWithSharedKeyCredential(address, key, options)
	default:
		source, err := Identity{
			Tenant: properties.First("adls.tenant-id"), Client: properties.First("adls.client-id"), Secret: properties.First("adls.client-secret"),
			Advice: "set adls.sas-token, adls.account-key or the AZURE_* variables, or run `az login`",
		}.Source()
		if err != nil {
			return nil, err
		}
		options.PerRetryPolicies = withTokens(bearer.NewCache("", source))
	}
	return container.NewClientWithNoCredential(address, options)
}

// AccessOf describes the client that [New] would make. It takes credentials in the order of connect.
func AccessOf(authority string, properties property.Map) object.Access {
	_, host, _ := strings.Cut(authority, "@")
	a, _ := accountOf(strings.ToLower(host), properties) // New refuses what is not valid
	secret := cmp.Or(a.sas, properties.First("adls.token"))
	anonymous, _ := object.Bool(properties, "adls.anon", false)
	if !anonymous {
		secret = cmp.Or(secret, a.key, properties.First("adls.client-secret"))
	}
	return object.Access{Endpoint: a.endpoint, Secrets: []string{secret}, Ambient: secret == "" && !anonymous}
}

// withTokens stands in for the SDK's policy, which refuses an endpoint without TLS, such as an emulator's.
func withTokens(tokens *bearer.Cache) []policy.Policy {
	return []policy.Policy{editing(func(request *http.Request) error {
		token, err := tokens.Get(request.Context())
		request.Header.Set("Authorization", "Bearer "+token)
		return err
	})}
}

// Identity is who signs in to Microsoft Entra: a service principal if it has a secret,
// a managed identity if it has only a client ID, and otherwise whoever the default chain finds.
type Identity struct {
	Tenant, Client, Secret string
	// Scopes are those of Azure Storage if there are none.
	Scopes []string
	// Advice says what to do if no credentials are found.
	Advice string
}

// Source returns what fetches the identity's tokens, and fails with an [*object.Error]. It makes no request.
func (i Identity) Source() (bearer.Source, error) {
	credential, err := i.credential()
	if err != nil {
		return nil, object.BadSetting("the tenant ID, client ID and secret for Microsoft Entra, or the AZURE_* variables, are incomplete or not valid")
	}
	if len(i.Scopes) == 0 {
		i.Scopes = []string{storageScope}
	}
	return func(ctx context.Context, worked bool) (bearer.Token, error) {
		token, err := credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: i.Scopes})
		if err == nil {
			return bearer.Token{Value: token.Token, Expiry: token.ExpiresOn}, nil
		}
		if refusal, ok := errors.AsType[*azidentity.AuthenticationFailedError](err); ok && refusal.RawResponse != nil {
			return bearer.Token{}, object.NoCredentials(object.Refusal(refusal.RawResponse, "").Transient(),
				"Microsoft Entra refuses the identity: check its tenant, client ID and secret")
		}
		return bearer.Token{}, object.NoCredentials(worked, "no Azure credentials were found: %s", i.Advice)
	}, nil
}

func (i Identity) credential() (azcore.TokenCredential, error) {
	switch {
	case i.Secret != "":
		return azidentity.NewClientSecretCredential(i.Tenant, i.Client, i.Secret, nil)
	case i.Client != "":
		return azidentity.NewManagedIdentityCredential(&azidentity.ManagedIdentityCredentialOptions{ID: azidentity.ClientID(i.Client)})
	default:
		return azidentity.NewDefaultAzureCredential(&azidentity.DefaultAzureCredentialOptions{TenantID: i.Tenant})
	}
}
