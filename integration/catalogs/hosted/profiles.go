//go:build servers

// Package hosted is a mock of the REST catalogs that tests cannot run, and of the stores behind them.
//
// A [Profile] says how one service answers, after the sources that it cites. What those leave open
// is as the protocol has it. The tables are real: they come from another catalog, and their files from a real store.
package hosted

import "net/url"

// SignIn is how a service knows its caller.
type SignIn int

// The kinds of sign-in.
const (
	FixedToken SignIn = iota
	SecretInBody
	SecretByBasic
	SigV4
	Google
	Entra
)

// Access is what a service does when it is asked for access to a table's files.
type Access int

// The kinds of access.
const (
	// Ignores leaves the files to the caller's own credentials.
	Ignores Access = iota
	// Declines answers 400.
	Declines
	// Vends puts credentials in the table's config and in storage-credentials.
	Vends
	// VendsInConfig puts them in the config alone, without an expiry.
	VendsInConfig
	// VendsMislabelled is Vends with a prefix under which the files do not lie.
	VendsMislabelled
	// VendsIfAsked is Vends, but answers 400 to any request about a table that does not ask.
	VendsIfAsked
	// Signs signs each request to S3.
	Signs
)

// Levels is how a service takes the question for a namespace's children.
type Levels int

// The kinds of namespace.
const (
	Nested Levels = iota
	FlatEmpty
	FlatRefusing
	FlatIgnoring
)

// Profile is how one service answers.
type Profile struct {
	// Name is the test's, and Heading that of its settings in docs/catalogs.md.
	Name, Heading string
	// Scheme is that of its store: "s3", "gs" or "abfs".
	Scheme                  string
	Path, Warehouse, Prefix string

	SignIn SignIn
	// TokenPath, ClientID and Scope are what OAuth2 needs. Scope is also SigV4's signing name.
	TokenPath, ClientID, Scope string
	// Header must be in every request.
	Header string

	Access Access
	// Region is the one that S3 requests must be signed for.
	Region string

	Levels Levels
	// NextPage is the key of the next page's token. Without one, nothing is paged.
	NextPage string
	// Missing is the type of every 404, where it is not the protocol's.
	Missing string
	// ETags says that it has them, and ETagsLapse that they also change without a commit.
	ETags, ETagsLapse bool
	// Throttles has every tenth request answered 429.
	Throttles bool
	// Tags says that it takes them, and comes to no harm by them.
	Tags bool
}

const (
	nextPage    = "next-page-token"
	region      = "eu-west-1"
	tableBucket = "arn:aws:s3tables:eu-west-1:123456789012:bucket/lake"
)

// Profiles returns every service.
func Profiles() []Profile {
	// apache/polaris, IcebergCatalogHandler.java; PyIceberg's configuration.md, "Apache Polaris".
	polaris := Profile{
		Name: "polaris", Heading: "Polaris", Scheme: "s3", Path: "/api/catalog", Warehouse: "analytics", Prefix: "analytics",
		SignIn: SecretInBody, TokenPath: "/api/catalog/v1/oauth/tokens", ClientID: ClientID, Scope: "PRINCIPAL_ROLE:ALL",
		Access: Vends, Region: region, NextPage: nextPage, ETags: true, Tags: true,
	}
	// The same handler: "Credential vending was requested for table …, but no credentials are available".
	withoutSTS := polaris
	withoutSTS.Name, withoutSTS.Heading, withoutSTS.Access = "polaris-without-sts", "Polaris without STS", Declines

	// lakekeeper/lakekeeper: service/storage/s3.rs for the signer's properties, server/tables/etag.rs for ETags.
	lakekeeper := Profile{
		Name: "lakekeeper", Heading: "Lakekeeper", Scheme: "s3", Path: "/catalog", Warehouse: "analytics", Prefix: "0198c1de-7a52-7c10-b1f4-6e2d3a9c5b07",
		SignIn: SecretInBody, TokenPath: "/realms/lake/protocol/openid-connect/token", ClientID: ClientID, Scope: "lakekeeper",
		Access: Signs, Region: region, NextPage: nextPage, ETags: true, ETagsLapse: true, Tags: true,
	}
	// service/storage/az/mod.rs: a SAS by host, and its expiry in the config.
	onAzure := lakekeeper
	onAzure.Name, onAzure.Scheme, onAzure.Access = "lakekeeper-azure", "abfs", Vends

	// cloud.google.com/biglake/docs/blms-rest-catalog, which has a mode with credential vending and one without.
	bigLake := Profile{
		Name: "biglake", Heading: "BigLake", Scheme: "gs", Path: "/iceberg/v1/restcatalog", Warehouse: "gs://lake", Prefix: "projects/1234/catalogs/lake",
		SignIn: Google, TokenPath: "/token", Header: "X-Goog-User-Project", Access: Declines, Levels: FlatEmpty, NextPage: nextPage, Tags: true,
	}
	// In the other, the service says: "X-Iceberg-Access-Delegation header must be present".
	vendingBigLake := bigLake
	vendingBigLake.Name, vendingBigLake.Access = "biglake-vending", VendsIfAsked

	return []Profile{
		polaris, withoutSTS, lakekeeper, onAzure, bigLake, vendingBigLake,
		{
			// Snowflake's guide to Horizon Catalog for external engines: an access token as a secret without an ID, and a role as the scope.
			Name: "horizon", Heading: "Snowflake Horizon", Scheme: "s3", Path: "/polaris/api/catalog", Warehouse: "ANALYTICS", Prefix: "ANALYTICS",
			SignIn: SecretInBody, TokenPath: "/polaris/api/catalog/v1/oauth/tokens", Scope: "session:role:READER",
			Access: Vends, Region: region, Levels: FlatEmpty, NextPage: nextPage,
		},
		{
			// unitycatalog/unitycatalog: issue 1796 for the type of a 404, 1877 for paging, and 1885 for credentials without an expiry.
			Name: "unity", Heading: "Unity", Scheme: "s3", Path: "/api/2.1/unity-catalog/iceberg-rest", Warehouse: "main", Prefix: "catalogs/main",
			Access: VendsInConfig, Region: region, Levels: FlatEmpty, Missing: "BaseException",
		},
		{
			// apache/gravitino, CatalogWrapperForREST.java: the credential covers write.data.path too, but is labelled with the table's location.
			Name: "gravitino", Heading: "Gravitino", Scheme: "s3", Path: "/iceberg", Warehouse: "analytics", Prefix: "analytics",
			SignIn: SecretByBasic, TokenPath: "/oauth2/token", ClientID: ClientID, Scope: "gravitino",
			Access: VendsMislabelled, Region: region, NextPage: nextPage, Tags: true,
		},
		{
			// awslabs/s3-tables-catalog, issue 62, for nextPageToken; the S3 user guide, s3-tables-maintenance, for tags.
			Name: "s3tables", Heading: "S3 Tables", Scheme: "s3", Path: "/iceberg", Warehouse: tableBucket, Prefix: url.QueryEscape(tableBucket),
			SignIn: SigV4, Scope: "s3tables", Region: region, Levels: FlatRefusing, NextPage: "nextPageToken", Throttles: true,
		},
		{
			// The Glue developer guide, iceberg-rest-apis.
			Name: "glue-rest", Heading: "Glue's REST endpoint", Scheme: "s3", Path: "/iceberg", Warehouse: "123456789012", Prefix: "catalogs/123456789012",
			SignIn: SigV4, Scope: "glue", Region: region, Levels: FlatRefusing, NextPage: nextPage, Throttles: true, Tags: true,
		},
		{
			// learn.microsoft.com/fabric/onelake/table-apis: one level of namespace, no parent, and one token for the catalog and the files.
			Name: "onelake", Heading: "OneLake", Scheme: "abfs", Path: "/iceberg", Warehouse: "WORKSPACE-ID/LAKEHOUSE-ID", Prefix: "WORKSPACE-ID/LAKEHOUSE-ID",
			SignIn: Entra, Levels: FlatIgnoring,
		},
		{
			// PyIceberg's configuration.md, "R2 Data Catalog": a token is all that it takes, so the keys are vended.
			Name: "r2", Heading: "Cloudflare R2", Scheme: "s3", Path: "/ACCOUNT-ID/lake", Warehouse: "ACCOUNT-ID_lake", Prefix: "4f0c9d52-3b1e-11f0-9a77-5b2e8c1d6a90",
			Access: Vends, Region: "auto", NextPage: nextPage, Tags: true,
		},
	}
}
