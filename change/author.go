package change

// Author is what a snapshot's summary says of whoever wrote it. The writer states it, and nothing checks it.
type Author struct {
	// Engine is such as "spark", "flink" or "trino".
	Engine        string `json:"engine,omitempty"`
	EngineVersion string `json:"engine_version,omitempty"`
	// AppID is that of the application, job or query.
	AppID string `json:"app_id,omitempty"`
	// Properties are the summary's other entries, such as "wap.id" and those that a user set, but for Iceberg's own counts.
	Properties map[string]string `json:"properties,omitempty"`
}
