import java.math.BigDecimal;
import java.sql.BatchUpdateException;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Savepoint;
import java.sql.Statement;
import java.sql.Types;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.UUID;

/** Drives the plant of plant_test.go through JDBC. */
public final class WithJdbc {
  private static final LocalDateTime START = LocalDateTime.of(2024, 1, 1, 0, 0);

  public static void main(String[] args) throws SQLException {
    try (Connection conn = connect(""); Connection rewriting = connect("?reWriteBatchedInserts=true")) {
      metadata(conn);
      values(conn);
      batch(conn, 0, 50);
      batch(rewriting, 50, 100);
      fetch(conn);
    }
  }

  private static Connection connect(String options) throws SQLException {
    String url = "jdbc:postgresql://127.0.0.1:" + System.getenv("PGPORT") + "/tocsin" + options;
    return DriverManager.getConnection(url, "tocsin", System.getenv("PGPASSWORD"));
  }

  private static void metadata(Connection conn) throws SQLException {
    DatabaseMetaData meta = conn.getMetaData();
    same(meta.getDatabaseMajorVersion(), 15);
    same(conn.getSchema(), "public");
    same(conn.getTransactionIsolation(), Connection.TRANSACTION_READ_COMMITTED);
    same(meta.getMaxTableNameLength(), 63);
    same(List.of(meta.getSQLKeywords().split(",")).contains("vacuum"), true);
    same(rows(meta.getSchemas(null, "public"), "TABLE_SCHEM"), "public");
    same(rows(meta.getCatalogs(), "TABLE_CAT").contains("tocsin"), true);
    same(rows(meta.getTables(null, "public", "%", new String[] {"TABLE", "VIEW"}), "TABLE_NAME", "TABLE_TYPE"),
        "devices TABLE; every TABLE; sensor TABLE; warnings TABLE; hottest VIEW");
    same(rows(meta.getColumns(null, "public", "devices", "%"), "COLUMN_NAME", "TYPE_NAME", "IS_NULLABLE", "COLUMN_DEF"),
        "id int4 NO null; site text NO null; name varchar YES 'new'::character varying; Added timestamptz YES now()");
    same(rows(meta.getColumns(null, null, "every", "n"), "COLUMN_SIZE", "DECIMAL_DIGITS"), "10 2");
    same(rows(meta.getPrimaryKeys(null, "public", "devices"), "COLUMN_NAME", "KEY_SEQ", "PK_NAME"),
        "site 1 devices_pkey; id 2 devices_pkey");
    same(rows(meta.getIndexInfo(null, "public", "devices", false, true), "INDEX_NAME", "COLUMN_NAME"),
        "devices_pkey site; devices_pkey id");
    same(rows(meta.getImportedKeys(null, "public", "devices"), "FK_NAME"), "");
    same(rows(meta.getTypeInfo(), "TYPE_NAME", "DATA_TYPE").contains("int4 " + Types.INTEGER), true);
  }

  private static void values(Connection conn) throws SQLException {
    Object[] every = {
      true, (short) -2, 40000, 5000000000L, 1.5f, 0.1, new BigDecimal("-1234.50"), "it's 25 \u00b0C", "pump",
      LocalDate.of(2024, 2, 29), LocalTime.of(23, 59, 58), LocalDateTime.parse("2024-02-29T12:00:00.125"),
      OffsetDateTime.parse("2024-02-29T10:00:00Z"), UUID.fromString("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
      new byte[] {0, -1, 92}, "{\"a\": [1]}", "{\"a\": [1]}",
    };
    try (PreparedStatement insert = conn.prepareStatement("INSERT INTO every VALUES (" + "?, ".repeat(15) + "?::json, ?::jsonb)")) {
      for (Object[] row : List.of(every, new Object[every.length])) {
        for (int i = 0; i < row.length; i++) {
          insert.setObject(i + 1, row[i]);
        }
        same(insert.executeUpdate(), 1);
      }
    }
    try (PreparedStatement select = conn.prepareStatement("SELECT * FROM every WHERE i4 = ANY(?)")) {
      select.setArray(1, conn.createArrayOf("int4", new Integer[] {1, 40000}));
      // From the fifth time on, the driver names the statement and asks for binary values.
      for (int round = 0; round < 7; round++) {
        ResultSet row = select.executeQuery();
        same(row.next(), true);
        for (int i = 0; i < every.length; i++) {
          Object got = every[i] instanceof String ? row.getString(i + 1)
              : every[i] instanceof byte[] ? row.getBytes(i + 1) : row.getObject(i + 1, every[i].getClass());
          same(got, every[i]);
        }
      }
    }
  }

  private static void batch(Connection conn, int from, int to) throws SQLException {
    conn.setAutoCommit(false);
    try (PreparedStatement insert = conn.prepareStatement("INSERT INTO sensor VALUES (?, ?, ?)")) {
      for (int i = from; i < to; i++) {
        insert.setInt(1, i % 2);
        insert.setObject(2, START.plusSeconds(i));
        insert.setFloat(3, i % 50);
        insert.addBatch();
      }
      same(insert.executeBatch().length, to - from);

      Savepoint before = conn.setSavepoint();
      insert.addBatch();
      insert.setNull(1, Types.INTEGER);
      insert.addBatch();
      try {
        insert.executeBatch();
        throw new AssertionError("a NULL was stored");
      } catch (BatchUpdateException e) {
        same(e.getSQLState(), "23502");
        conn.rollback(before);
      }
    }
    conn.commit();
  }

  private static void fetch(Connection conn) throws SQLException {
    try (Statement one = conn.createStatement(); Statement other = conn.createStatement()) {
      one.setFetchSize(7);
      other.setFetchSize(3);
      ResultSet readings = one.executeQuery("SELECT deviceid AS id, ts, temperature FROM sensor");
      ResultSet alerts = other.executeQuery("SELECT ts FROM warnings");
      ResultSetMetaData columns = readings.getMetaData();
      same(columns.getTableName(1), "sensor");
      same(columns.isNullable(1), ResultSetMetaData.columnNoNulls);
      same(columns.getColumnTypeName(3), "float4");
      for (int i = 0; i < 100; i++) {
        same(readings.next(), true);
        same(readings.getFloat("temperature"), (float) (i % 50));
        if (i % 50 > 40) {
          same(alerts.next(), true);
          same(alerts.getObject(1, LocalDateTime.class), START.plusSeconds(i));
        }
      }
      same(readings.next() || alerts.next(), false);
    }
    conn.commit();
    same(conn.isValid(100), true);
  }

  private static String rows(ResultSet result, String... columns) throws SQLException {
    List<String> rows = new ArrayList<>();
    while (result.next()) {
      List<String> cells = new ArrayList<>();
      for (String column : columns) {
        cells.add(String.valueOf(result.getString(column)));
      }
      rows.add(String.join(" ", cells));
    }
    return String.join("; ", rows);
  }

  private static void same(Object got, Object want) {
    if (!Objects.deepEquals(got, want)) {
      throw new AssertionError("got " + got + ", want " + want);
    }
  }
}
