mod newer_charts;
