<?xml version="1.0" encoding="UTF-8"?>
<!-- Builds nothing: it lists the jars of a broker and of Kafka's tools. Pass -Dkafka.version=... -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>lagtop</groupId>
  <artifactId>rig</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka_2.13</artifactId>
      <version>${kafka.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka-tools</artifactId>
      <version>${kafka.version}</version>
    </dependency>
    <!-- Without a logging backend, a broker that cannot start does not say why. -->
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-simple</artifactId>
      <version>1.7.36</version>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.6.1</version>
        <configuration>
          <includeScope>runtime</includeScope>
          <!-- Kafka 3 brings a second backend, which would compete with ours. -->
          <excludeArtifactIds>slf4j-reload4j,slf4j-log4j12</excludeArtifactIds>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
