// Package robustness runs feedd replicas against a NATS cluster while both are killed, paused
// and cut off, and then checks what consumers and sinks got with the validators of package guarantees.
package robustness
