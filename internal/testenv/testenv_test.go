package testenv_test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/belfry/belfry/internal/launcher"
	"github.com/belfry/belfry/internal/testenv"
)

func TestMain(m *testing.M) {
	testenv.Main(m, func() error { return goleak.Find() })
}

func channel(t *testing.T, url string) *amqp.Channel {
	t.Helper()
	conn, err := amqp.Dial(url)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	ch, err := conn.Channel()
	require.NoError(t, err)
	return ch
}

func execSQL(t *testing.T, url, statement string) error {
	t.Helper()
	db, err := launcher.OpenSQL(url)
	require.NoError(t, err)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), statement)
	return err
}

func TestEnvsShareNothing(t *testing.T) {
	one, other := testenv.New(t), testenv.New(t)
	require.NoError(t, execSQL(t, one.DB, "CREATE TABLE notes (id INT PRIMARY KEY)"))
	_, err := channel(t, one.AMQP).QueueDeclare("notes", true, false, false, false, nil)
	require.NoError(t, err)

	_, err = one.SQL.Exec("SELECT * FROM notes")
	assert.NoError(t, err)
	assert.ErrorContains(t, execSQL(t, other.DB, "SELECT * FROM notes"), "doesn't exist")
	_, err = channel(t, other.AMQP).QueueDeclarePassive("notes", true, false, false, false, nil)
	assert.ErrorContains(t, err, "NOT_FOUND")
}

func TestAnEnvEndsWithItsTest(t *testing.T) {
	var ended *testenv.Env
	t.Run("owner", func(t *testing.T) { ended = testenv.New(t) })

	assert.ErrorContains(t, execSQL(t, ended.DB, "DO 1"), "Unknown database")
	assert.ErrorContains(t, ended.Management.Do(t.Context(), "GET", "vhosts/"+ended.Name, nil, nil), "404")
}

func TestAUserHasOnlyItsPermissions(t *testing.T) {
	ch := channel(t, testenv.New(t).User(testenv.Permissions{Configure: "^mine$"}))

	_, err := ch.QueueDeclare("mine", true, false, false, false, nil)
	require.NoError(t, err)
	_, err = ch.QueueDeclare("yours", true, false, false, false, nil)
	assert.ErrorContains(t, err, "ACCESS_REFUSED")
}

func TestCloseConnectionsSparesOtherTests(t *testing.T) {
	one, other := testenv.New(t), testenv.New(t)
	closed := channel(t, one.AMQP).NotifyClose(make(chan *amqp.Error, 1))
	spared := channel(t, other.AMQP)

	one.CloseConnections(1)

	assert.ErrorContains(t, <-closed, "CONNECTION_FORCED")
	assert.NoError(t, spared.Qos(1, 0, false))
}
