package launcher_test

import (
	"database/sql"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/belfry/belfry/internal/launcher"
	"github.com/belfry/belfry/internal/testenv"
)

func TestMain(m *testing.M) {
	testenv.Main(m, func() error { return goleak.Find() })
}

func start(t *testing.T, opts launcher.Options) *launcher.Servers {
	t.Helper()
	s, err := launcher.Start(t.Context(), opts)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Kill()) })
	return s
}

func openSQL(t *testing.T, url string) *sql.DB {
	t.Helper()
	db, err := launcher.OpenSQL(url)
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func storeRow(t *testing.T, url, note string) {
	t.Helper()
	db := openSQL(t, url)
	_, err := db.Exec("CREATE TABLE IF NOT EXISTS notes (note VARCHAR(50) PRIMARY KEY)")
	require.NoError(t, err)
	_, err = db.Exec("INSERT INTO notes VALUES (?)", note)
	require.NoError(t, err)
}

func queryOne(t require.TestingT, db *sql.DB, query string) (value string) {
	require.NoError(t, db.QueryRow(query).Scan(&value))
	return value
}

const allRows = "SELECT GROUP_CONCAT(note ORDER BY note) FROM notes"

// withNotes passes use a channel on which the quorum queue "notes" is declared.
func withNotes(t require.TestingT, url string, use func(*amqp.Channel)) {
	conn, err := amqp.Dial(url)
	require.NoError(t, err)
	defer conn.Close()
	ch, err := conn.Channel()
	require.NoError(t, err)
	_, err = ch.QueueDeclare("notes", true, false, false, false, amqp.Table{"x-queue-type": "quorum"})
	require.NoError(t, err)
	use(ch)
}

func storeMessage(t require.TestingT, url, note string) {
	withNotes(t, url, func(ch *amqp.Channel) {
		require.NoError(t, ch.Confirm(false))
		confirm, err := ch.PublishWithDeferredConfirm("", "notes", false, false, amqp.Publishing{Body: []byte(note)})
		require.NoError(t, err)
		require.True(t, confirm.Wait())
	})
}

func takeMessage(t require.TestingT, url string) (note string) {
	withNotes(t, url, func(ch *amqp.Channel) {
		message, ok, err := ch.Get("notes", true)
		require.NoError(t, err)
		require.True(t, ok, "the queue is empty")
		note = string(message.Body)
	})
	return note
}
