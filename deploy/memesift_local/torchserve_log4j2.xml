<?xml version="1.0" encoding="UTF-8"?>
<!-- Warnings and the handler's own output, without TorchServe's several lines for each request. -->
<Configuration>
  <Appenders>
    <Console name="out">
      <PatternLayout pattern="%d{ISO8601} %p %m%n"/>
      <RegexFilter regex=".*Backend received inference.*" onMatch="DENY" onMismatch="NEUTRAL"/>
    </Console>
  </Appenders>
  <Loggers>
    <Logger name="MODEL_LOG" level="info"/>
    <Root level="warn"><AppenderRef ref="out"/></Root>
  </Loggers>
</Configuration>
