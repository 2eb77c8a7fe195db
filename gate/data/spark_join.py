"""Joins two Spark frames, in which every row must find exactly one partner."""

import operator
from functools import reduce
from typing import Any

import polars as pl
from pyspark.sql import functions as sql

from gate.data.join import FIRST_IDS, refuse_ids
from gate.data.spark_tasks import quoted
from gate.data.table import Keys, Table

ID = "__gate_id"


def ids(left: Table, right: Table, keys: Keys) -> list[Any]:
    """For each table, one column that equals the other's where the keys do, and is null where a key is."""
    sides: list[list[Any]] = [[], []]
    for names in keys:
        types = left.schema[names[0]], right.schema[names[1]]
        for side, name, dtype in zip(sides, names, types, strict=True):
            side.append(sql.col(quoted(name)) if types[0] == types[1] else _as_text(sql.col(quoted(name)), dtype))
    return [parts[0] if len(parts) == 1 else _as_one(parts) for parts in sides]


def _as_text(column: Any, dtype: pl.DataType) -> Any:
    """1.0 is `1`, and a time at midnight is its date."""
    if dtype.is_float():
        whole = column.try_cast("long")
        return sql.when(column == whole, whole.cast("string")).otherwise(column.cast("string"))
    return (
        sql.regexp_replace(column.cast("string"), " 00:00:00$", "") if dtype == pl.Datetime else column.cast("string")
    )


def _as_one(parts: list[Any]) -> Any:
    complete = reduce(operator.and_, (part.isNotNull() for part in parts))
    return sql.when(complete, sql.struct(*(part.alias(f"key{place}") for place, part in enumerate(parts))))


def refuse_unmatched(left: Any, right: Any, *names: str) -> None:
    sides = [f.select(ID, sql.lit(1 - i).alias("n0"), sql.lit(i).alias("n1")) for i, f in enumerate((left, right))]
    counts = sides[0].union(sides[1]).groupBy(ID).agg(sql.sum("n0").alias("n0"), sql.sum("n1").alias("n1"))
    wrong = counts.where(f"n0 != 1 or n1 != 1 or {ID} is null")
    if wrong.isEmpty():
        return
    for side, name in enumerate(names):
        empty = wrong.where(f"{ID} is null").first()
        refuse_ids(name, "empty", empty[f"n{side}"] if empty else 0, [])
    for fault, side, test in (
        ("repeated", 0, "> 1"),
        ("repeated", 1, "> 1"),
        ("absent", 1, "= 0"),
        ("absent", 0, "= 0"),
    ):
        found = wrong.where(f"n{side} {test}")
        refuse_ids(names[side], fault, found.count(), [row[0] for row in found.orderBy(ID).take(FIRST_IDS)])
