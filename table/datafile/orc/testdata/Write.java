import java.nio.charset.StandardCharsets;
import java.sql.Timestamp;
import java.util.TimeZone;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.orc.*;
import org.apache.orc.storage.common.type.HiveDecimal;
import org.apache.orc.storage.ql.exec.vector.*;

/**
 * Writes the files beside it as Hive would, in chunks so small that values span them. java_test.go has the same rows.
 * Run it with orc-core 1.9.5 (nohive), its dependencies and Hadoop's client on the class path.
 */
class Write {
  static final String[] TIMES = {
    "2021-07-01 12:00:00.123456789", "2021-01-01 12:00:00.001", "1969-12-31 12:00:00.5", "1850-06-01 00:00:00.000001", "2021-03-14 03:00:00"
  };

  public static void main(String[] args) throws Exception {
    TimeZone.setDefault(TimeZone.getTimeZone("America/Los_Angeles"));
    for (String codec : new String[] {"zlib", "snappy", "lzo", "lz4", "zstd"}) {
      write(codec + ".orc", CompressionKind.valueOf(codec.toUpperCase()), 2100);
    }
    write("small.orc", CompressionKind.NONE, 12);
  }

  static void write(String name, CompressionKind codec, int rows) throws Exception {
    TypeDescription schema = TypeDescription.fromString(
        "struct<id:int,code:char(6),note:varchar(999),price:decimal(18,4),at:timestamp,flags:array<boolean>,either:uniontype<int,string>>");
    schema.getChildren().get(0).setAttribute("iceberg.id", "7");
    Configuration conf = new Configuration();
    conf.set("orc.column.encoding.direct", codec == CompressionKind.SNAPPY ? "code,note" : "note");
    Writer writer = OrcFile.createWriter(new Path(name), OrcFile.writerOptions(conf).setSchema(schema).overwrite(true)
        .fileSystem(FileSystem.getLocal(conf).getRaw()).compress(codec).enforceBufferSize().rowIndexStride(1000)
        .bufferSize(codec == CompressionKind.LZO ? 65536 : 1000)
        .version(codec == CompressionKind.ZLIB ? OrcFile.Version.V_0_11 : OrcFile.Version.V_0_12));
    VectorizedRowBatch batch = schema.createRowBatch(rows);
    ListColumnVector flags = (ListColumnVector) batch.cols[5];
    flags.child.ensureSize(2 * rows, false);
    for (int i = 0; i < rows; i++) {
      ((LongColumnVector) batch.cols[0]).vector[i] = i;
      ((BytesColumnVector) batch.cols[1]).setVal(i, ("c" + i % 3).getBytes(StandardCharsets.UTF_8));
      ((BytesColumnVector) batch.cols[2]).setVal(i, (i % 700 + " " + "ab".repeat(i % 20)).getBytes(StandardCharsets.UTF_8));
      ((DecimalColumnVector) batch.cols[3]).set(i, HiveDecimal.create(java.math.BigDecimal.valueOf(i % 50 * 125 - 3000, 3)));
      ((TimestampColumnVector) batch.cols[4]).set(i, Timestamp.valueOf(TIMES[i % TIMES.length]));
      flags.offsets[i] = flags.childCount;
      flags.lengths[i] = i % 3;
      for (int j = 0; j < i % 3; j++) {
        ((LongColumnVector) flags.child).vector[flags.childCount++] = (i + j) % 2;
      }
      batch.cols[3].noNulls = false;
      batch.cols[3].isNull[i] = i % 7 == 0;
    }
    batch.size = rows;
    writer.addRowBatch(batch);
    writer.close();
  }
}
