package azure

import (
	"cmp"
	"os"
	"regexp"
	"strings"

	"github.com/feedd/feedd/internal/storage/object"
	"github.com/feedd/feedd/internal/text/property"
)

// account is a storage account, and the secrets that the settings hold for it.
type account struct {
	name, endpoint string
	key, sas       string
}

// azureHost matches the hosts of Microsoft's clouds. A path comes from a table's
// metadata, so credentials go to any other host only if a property names it.
var azureHost = regexp.MustCompile(`^([a-z0-9-]+(?:\.privatelink|\.z[0-9]+)?)\.(?:dfs|blob)\.` +
	`(core\.windows\.net|core\.usgovcloudapi\.net|core\.chinacloudapi\.cn|storage\.azure\.net|fabric\.microsoft\.com)$`)

var accountName = regexp.MustCompile(`^[A-Za-z0-9-]+$`)

func notAzure(host string) error {
	return object.BadSetting("%q is not a host of Azure Storage: if it is yours, give its URL as adls.endpoint", host)
}

// accountOf resolves a path's host, which is "" where the settings name the account.
func accountOf(host string, properties property.Map) (account, error) {
	named := properties.First("adls.auth.shared-key.account.name", "adls.account-name")
	inEnvironment := cmp.Or(os.Getenv("AZURE_STORAGE_ACCOUNT_NAME"), os.Getenv("AZURE_STORAGE_ACCOUNT"))
	general := parseConnection(cmp.Or(properties.First("adls.connection-string"), os.Getenv("AZURE_STORAGE_CONNECTION_STRING")))
	name, _, _ := strings.Cut(host, ".")
	if name = cmp.Or(name, named, general.name, inEnvironment); name == "" {
		return account{}, object.BadSetting("the path names no account: write container@account.dfs.core.windows.net, or set adls.account-name")
	}
	// The name becomes a part of a URL.
	if !accountName.MatchString(name) {
		return account{}, notAzure(cmp.Or(host, name))
	}
	host = cmp.Or(host, name+".dfs.core.windows.net")
	forAccount := func(prefix string) string {
		return properties.First(prefix+host, prefix+strings.Replace(host, ".blob.", ".dfs.", 1),
			prefix+strings.Replace(host, ".dfs.", ".blob.", 1), prefix+name)
	}
	// The most specific come first, since that is where a catalog puts what it vends.
	sources := []account{
		{sas: forAccount("adls.sas-token.")},
		parseConnection(forAccount("adls.connection-string.")),
		{
			name: named, endpoint: endpointOf(name, properties), sas: properties.First("adls.sas-token"),
			key: properties.First("adls.auth.shared-key.account.key", "adls.account-key"),
		},
		general,
	}
	if properties.First("adls.token", "adls.client-secret") == "" {
		sources = append(sources, account{
			name: inEnvironment, sas: os.Getenv("AZURE_STORAGE_SAS_TOKEN"),
			key: cmp.Or(os.Getenv("AZURE_STORAGE_ACCOUNT_KEY"), os.Getenv("AZURE_STORAGE_KEY")),
		})
	}
	a := account{name: name}
	for _, source := range sources {
		a.fillFrom(source)
	}
	return a, a.settleEndpoint(host)
}

// fillFrom takes what is still missing from settings, unless they are another account's.
func (a *account) fillFrom(source account) {
	if source.name != "" && !strings.EqualFold(source.name, a.name) {
		return
	}
	a.endpoint = cmp.Or(a.endpoint, source.endpoint)
	if a.key == "" && a.sas == "" {
		a.key, a.sas = source.key, source.sas
	}
}

func (a *account) settleEndpoint(host string) (err error) {
	if a.endpoint == "" && !azureHost.MatchString(host) {
		return notAzure(host)
	}
	a.endpoint, err = object.Endpoint("the Azure endpoint", cmp.Or(a.endpoint, host))
	a.endpoint = strings.Replace(a.endpoint, ".dfs.", ".blob.", 1)
	return err
}

// endpointOf reads the endpoint as PyIceberg and iceberg-go spell it. A URL is taken as it is.
func endpointOf(name string, properties property.Map) string {
	scheme := cmp.Or(properties.First("adls.blob-storage-scheme", "adls.protocol"), "https") + "://"
	switch host, authority := properties.First("adls.account-host"), properties.First("adls.endpoint", "adls.blob-storage-authority"); {
	case strings.Contains(authority, "://"):
		return authority
	case strings.Contains(authority, ":"): // an emulator, whose accounts are in the path
		return scheme + authority + "/" + name
	case strings.HasPrefix(authority, name+"."):
		return scheme + authority
	case authority != "":
		return scheme + name + "." + strings.TrimPrefix(authority, ".")
	case host == "" || strings.Contains(host, "://"):
		return host
	default:
		return scheme + host
	}
}

// parseConnection reads a connection string, or the URL that Iceberg's Java library takes in place of one.
func parseConnection(text string) account {
	if strings.HasPrefix(text, "http://") || strings.HasPrefix(text, "https://") {
		endpoint, sas, _ := strings.Cut(text, "?")
		return account{endpoint: endpoint, sas: sas}
	}
	fields := map[string]string{}
	for field := range strings.SplitSeq(text, ";") {
		name, value, _ := strings.Cut(field, "=")
		fields[strings.ToLower(strings.TrimSpace(name))] = strings.TrimSpace(value)
	}
	a := account{name: fields["accountname"], endpoint: fields["blobendpoint"], key: fields["accountkey"], sas: fields["sharedaccesssignature"]}
	if suffix := fields["endpointsuffix"]; a.endpoint == "" && a.name != "" && suffix != "" {
		a.endpoint = cmp.Or(fields["defaultendpointsprotocol"], "https") + "://" + a.name + ".blob." + suffix
	}
	// A connection string with a SAS names its account only in its endpoint.
	if host := strings.Trim(strings.TrimPrefix(a.endpoint, "https://"), "/"); a.name == "" && azureHost.MatchString(host) {
		a.name, _, _ = strings.Cut(host, ".")
	}
	return a
}
