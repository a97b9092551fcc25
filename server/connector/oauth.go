package connector

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// oauth reads the options of sasl = 'oauthbearer': a token, or where to get one with a client's id and secret.
func (d *Definition) oauth(id, secret string, timeout time.Duration) sasl.Mechanism {
	auth := oauth.Auth{Token: d.Secret("token"), Extensions: map[string]string{}}
	address, scopes := d.Text("token_url"), strings.Fields(d.Text("scope"))
	for _, pair := range List(d.Text("sasl_extensions")) {
		name, value, _ := strings.Cut(pair, "=")
		if name, value = strings.TrimSpace(name), strings.TrimSpace(value); name == "" || value == "" {
			d.Refuse("sasl_extensions", "is not a list of name=value", "For example: sasl_extensions = 'logicalCluster=lkc-1, identityPoolId=pool-1'.")
		}
		auth.Extensions[name] = value
	}
	if auth.Token != "" && address+id+secret == "" {
		return auth.AsMechanism()
	}
	if auth.Token != "" || address == "" || id == "" || secret == "" {
		d.Refuse("sasl", "needs either a token, or a token_url with a username and a password", "The last two are the OAuth client's id and secret.")
	}
	u := d.parseURL("token_url", address, "https://login.example.com/oauth2/token", "https", "http")
	config := clientcredentials.Config{ClientID: id, ClientSecret: secret, TokenURL: u.String(), Scopes: scopes}
	client := &http.Client{Timeout: timeout, Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}}
	// Each connection gets a token of its own, which it renews when the broker asks.
	return oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
		token, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
		if failed, ok := errors.AsType[*url.Error](err); ok {
			err = failed.Err
		}
		if err != nil {
			return oauth.Auth{}, fmt.Errorf("no token from %s: %w", u.Host, err)
		}
		return oauth.Auth{Token: token.AccessToken, Extensions: auth.Extensions}, nil
	})
}
