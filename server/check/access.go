package check

import (
	"fmt"
	"log/slog"

	"github.com/feedd/feedd/internal/access/auth"
	"github.com/feedd/feedd/internal/access/certs"
	"github.com/feedd/feedd/server/config"
)

// access reads the files of the tokens and of TLS, where the settings have any.
func access(settings config.Config) (findings []Finding) {
	if len(settings.Tokens) > 0 {
		_, err := auth.Load(settings.Tokens)
		findings = append(findings, Finding{Kind: "access", Name: "tokens"}.ended(fmt.Sprintf("%d can be used", len(settings.Tokens)), err))
	}
	if settings.TLS.On() {
		_, err := certs.Open(settings.TLS, slog.New(slog.DiscardHandler))
		findings = append(findings, Finding{Kind: "access", Name: "tls"}.ended("the certificate and its key match", err))
	}
	return findings
}
