package address_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/address"
)

func TestAListSplitsOnlyBetweenURLs(t *testing.T) {
	urls, err := address.ParseList(" amqp://u:a,b@one:5672/v%40, amqps://u:p%2F@[::1]/v\n", "amqp", "amqps")
	require.NoError(t, err)
	assert.Equal(t, "one:5672, [::1]", address.Hosts(urls))
	password, _ := urls[0].User.Password()
	assert.Equal(t, "a,b", password)
}

func TestABadAddressIsRefusedWithoutItsPassword(t *testing.T) {
	for _, list := range []string{
		"",
		"user:s3cret@host",
		"http://user:s3cret@host",
		"amqp://user:s3cret@",
		"amqp://user:s3cret@host:port",
		"amqp://user:s3cret%@host",
		"amqp://user:s3cret/x@host",
		"amqp://user:123/s3cret@host",
		"amqp://user:123#s3cret@host",
		"amqp://user:x@s3cret/y@host/v",
		"amqp://user:x@s3cret?y@host/v",
		"amqp://good,mysql://user:s3cret@host",
	} {
		_, err := address.ParseList(list, "amqp", "amqps")
		if assert.ErrorContains(t, err, "amqp://user:password@host:port/name", list) {
			assert.NotContains(t, err.Error(), "s3cret")
		}
	}
}
