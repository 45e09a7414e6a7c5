// Package offer holds the message in which a member lists its shares.
package offer

//go:generate protoc -I ../../../.. --go_out=../../../.. --go_opt=paths=source_relative app/share/internal/offer/offer.proto
