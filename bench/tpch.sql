-- The 22 queries of TPC-H, written from the specification's definitions with its validation parameters. Where rows
-- could tie, the order ends with a key, so that answers can be compared row by row.

-- 1: pricing summary
select l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice), sum(l_extendedprice * (1 - l_discount)),
  sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)), avg(l_quantity), avg(l_extendedprice), avg(l_discount), count(*)
from lineitem
where l_shipdate <= date '1998-09-02'
group by all order by 1, 2;

-- 2: minimum cost supplier
select s_acctbal, s_name, n_name, p_partkey, p_mfgr, s_address, s_phone, s_comment
from part, supplier, partsupp, nation, region
where p_partkey = ps_partkey and s_suppkey = ps_suppkey and s_nationkey = n_nationkey and n_regionkey = r_regionkey
  and p_size = 15 and p_type like '%BRASS' and r_name = 'EUROPE'
  and ps_supplycost = (
    select min(ps_supplycost) from partsupp, supplier, nation, region
    where p_partkey = ps_partkey and s_suppkey = ps_suppkey and s_nationkey = n_nationkey
      and n_regionkey = r_regionkey and r_name = 'EUROPE')
order by s_acctbal desc, n_name, s_name, p_partkey limit 100;

-- 3: shipping priority
select l_orderkey, sum(l_extendedprice * (1 - l_discount)) as revenue, o_orderdate, o_shippriority
from customer, orders, lineitem
where c_custkey = o_custkey and l_orderkey = o_orderkey
  and c_mktsegment = 'BUILDING' and o_orderdate < date '1995-03-15' and l_shipdate > date '1995-03-15'
group by all order by revenue desc, o_orderdate, l_orderkey limit 10;

-- 4: order priority checking
select o_orderpriority, count(*)
from orders
where o_orderdate >= date '1993-07-01' and o_orderdate < date '1993-10-01'
  and exists (select * from lineitem where l_orderkey = o_orderkey and l_commitdate < l_receiptdate)
group by all order by 1;

-- 5: local supplier volume
select n_name, sum(l_extendedprice * (1 - l_discount)) as revenue
from customer, orders, lineitem, supplier, nation, region
where c_custkey = o_custkey and l_orderkey = o_orderkey and l_suppkey = s_suppkey and c_nationkey = s_nationkey
  and s_nationkey = n_nationkey and n_regionkey = r_regionkey
  and r_name = 'ASIA' and o_orderdate >= date '1994-01-01' and o_orderdate < date '1995-01-01'
group by all order by revenue desc, n_name;

-- 6: forecasting revenue change
select sum(l_extendedprice * l_discount)
from lineitem
where l_shipdate >= date '1994-01-01' and l_shipdate < date '1995-01-01'
  and l_discount between 0.05 and 0.07 and l_quantity < 24;

-- 7: volume shipping
select seller.n_name, buyer.n_name, year(l_shipdate), sum(l_extendedprice * (1 - l_discount))
from supplier, lineitem, orders, customer, nation seller, nation buyer
where s_suppkey = l_suppkey and o_orderkey = l_orderkey and c_custkey = o_custkey
  and s_nationkey = seller.n_nationkey and c_nationkey = buyer.n_nationkey
  and ((seller.n_name = 'FRANCE' and buyer.n_name = 'GERMANY') or (seller.n_name = 'GERMANY' and buyer.n_name = 'FRANCE'))
  and l_shipdate between date '1995-01-01' and date '1996-12-31'
group by all order by 1, 2, 3;

-- 8: national market share
select o_year, sum(case when nation = 'BRAZIL' then volume else 0 end) / sum(volume)
from (
  select year(o_orderdate) as o_year, l_extendedprice * (1 - l_discount) as volume, seller.n_name as nation
  from part, supplier, lineitem, orders, customer, nation buyer, nation seller, region
  where p_partkey = l_partkey and s_suppkey = l_suppkey and l_orderkey = o_orderkey and o_custkey = c_custkey
    and c_nationkey = buyer.n_nationkey and buyer.n_regionkey = r_regionkey and s_nationkey = seller.n_nationkey
    and r_name = 'AMERICA' and o_orderdate between date '1995-01-01' and date '1996-12-31'
    and p_type = 'ECONOMY ANODIZED STEEL')
group by o_year order by o_year;

-- 9: product type profit
select n_name, year(o_orderdate), sum(l_extendedprice * (1 - l_discount) - ps_supplycost * l_quantity)
from part, supplier, lineitem, partsupp, orders, nation
where s_suppkey = l_suppkey and ps_suppkey = l_suppkey and ps_partkey = l_partkey and p_partkey = l_partkey
  and o_orderkey = l_orderkey and s_nationkey = n_nationkey and p_name like '%green%'
group by all order by 1, 2 desc;

-- 10: returned items
select c_custkey, c_name, sum(l_extendedprice * (1 - l_discount)) as revenue, c_acctbal, n_name, c_address, c_phone,
  c_comment
from customer, orders, lineitem, nation
where c_custkey = o_custkey and l_orderkey = o_orderkey and c_nationkey = n_nationkey
  and o_orderdate >= date '1993-10-01' and o_orderdate < date '1994-01-01' and l_returnflag = 'R'
group by all order by revenue desc, c_custkey limit 20;

-- 11: important stock
select ps_partkey, sum(ps_supplycost * ps_availqty) as worth
from partsupp, supplier, nation
where ps_suppkey = s_suppkey and s_nationkey = n_nationkey and n_name = 'GERMANY'
group by ps_partkey
having worth > (
  select sum(ps_supplycost * ps_availqty) * 0.0001 from partsupp, supplier, nation
  where ps_suppkey = s_suppkey and s_nationkey = n_nationkey and n_name = 'GERMANY')
order by worth desc, ps_partkey;

-- 12: shipping modes and order priority
select l_shipmode, sum(case when o_orderpriority = '1-URGENT' or o_orderpriority = '2-HIGH' then 1 else 0 end),
  sum(case when o_orderpriority <> '1-URGENT' and o_orderpriority <> '2-HIGH' then 1 else 0 end)
from orders, lineitem
where o_orderkey = l_orderkey and l_shipmode in ('MAIL', 'SHIP')
  and l_commitdate < l_receiptdate and l_shipdate < l_commitdate
  and l_receiptdate >= date '1994-01-01' and l_receiptdate < date '1995-01-01'
group by all order by 1;

-- 13: customer distribution
select placed, count(*) as customers
from (
  select count(o_orderkey) as placed
  from customer left join orders on c_custkey = o_custkey and o_comment not like '%special%requests%'
  group by c_custkey)
group by placed order by customers desc, placed desc;

-- 14: promotion effect
select 100.00 * sum(case when p_type like 'PROMO%' then l_extendedprice * (1 - l_discount) else 0 end)
  / sum(l_extendedprice * (1 - l_discount))
from lineitem, part
where l_partkey = p_partkey and l_shipdate >= date '1995-09-01' and l_shipdate < date '1995-10-01';

-- 15: top supplier
with revenue as (
  select l_suppkey, sum(l_extendedprice * (1 - l_discount)) as total from lineitem
  where l_shipdate >= date '1996-01-01' and l_shipdate < date '1996-04-01'
  group by all)
select s_suppkey, s_name, s_address, s_phone, total
from supplier, revenue
where s_suppkey = l_suppkey and total = (select max(total) from revenue)
order by s_suppkey;

-- 16: parts and suppliers
select p_brand, p_type, p_size, count(distinct ps_suppkey) as suppliers
from partsupp, part
where p_partkey = ps_partkey and p_brand <> 'Brand#45' and p_type not like 'MEDIUM POLISHED%'
  and p_size in (49, 14, 23, 45, 19, 3, 36, 9)
  and ps_suppkey not in (select s_suppkey from supplier where s_comment like '%Customer%Complaints%')
group by all order by suppliers desc, 1, 2, 3;

-- 17: revenue of small orders
select sum(l_extendedprice) / 7.0
from lineitem, part
where p_partkey = l_partkey and p_brand = 'Brand#23' and p_container = 'MED BOX'
  and l_quantity < (select 0.2 * avg(l_quantity) from lineitem where l_partkey = p_partkey);

-- 18: large volume customers
select c_name, c_custkey, o_orderkey, o_orderdate, o_totalprice, sum(l_quantity)
from customer, orders, lineitem
where c_custkey = o_custkey and o_orderkey = l_orderkey
  and o_orderkey in (select l_orderkey from lineitem group by l_orderkey having sum(l_quantity) > 300)
group by all order by o_totalprice desc, o_orderdate, o_orderkey limit 100;

-- 19: discounted revenue
select sum(l_extendedprice * (1 - l_discount))
from lineitem, part
where p_partkey = l_partkey and l_shipmode in ('AIR', 'AIR REG') and l_shipinstruct = 'DELIVER IN PERSON' and (
  (p_brand = 'Brand#12' and p_container in ('SM CASE', 'SM BOX', 'SM PACK', 'SM PKG')
    and l_quantity between 1 and 11 and p_size between 1 and 5)
  or (p_brand = 'Brand#23' and p_container in ('MED BAG', 'MED BOX', 'MED PKG', 'MED PACK')
    and l_quantity between 10 and 20 and p_size between 1 and 10)
  or (p_brand = 'Brand#34' and p_container in ('LG CASE', 'LG BOX', 'LG PACK', 'LG PKG')
    and l_quantity between 20 and 30 and p_size between 1 and 15));

-- 20: potential part promotion
select s_name, s_address
from supplier, nation
where s_nationkey = n_nationkey and n_name = 'CANADA' and s_suppkey in (
  select ps_suppkey from partsupp
  where ps_partkey in (select p_partkey from part where p_name like 'forest%') and ps_availqty > (
    select 0.5 * sum(l_quantity) from lineitem
    where l_partkey = ps_partkey and l_suppkey = ps_suppkey
      and l_shipdate >= date '1994-01-01' and l_shipdate < date '1995-01-01'))
order by s_name;

-- 21: suppliers who kept orders waiting
select s_name, count(*) as waiting
from supplier, lineitem late, orders, nation
where s_suppkey = late.l_suppkey and o_orderkey = late.l_orderkey and s_nationkey = n_nationkey
  and o_orderstatus = 'F' and late.l_receiptdate > late.l_commitdate and n_name = 'SAUDI ARABIA'
  and exists (select * from lineitem other where other.l_orderkey = late.l_orderkey and other.l_suppkey <> late.l_suppkey)
  and not exists (
    select * from lineitem other
    where other.l_orderkey = late.l_orderkey and other.l_suppkey <> late.l_suppkey
      and other.l_receiptdate > other.l_commitdate)
group by all order by waiting desc, s_name limit 100;

-- 22: global sales opportunity
select substring(c_phone, 1, 2) as country, count(*), sum(c_acctbal)
from customer
where substring(c_phone, 1, 2) in ('13', '31', '23', '29', '30', '18', '17')
  and c_acctbal > (
    select avg(c_acctbal) from customer
    where c_acctbal > 0.00 and substring(c_phone, 1, 2) in ('13', '31', '23', '29', '30', '18', '17'))
  and not exists (select * from orders where o_custkey = c_custkey)
group by all order by 1;
